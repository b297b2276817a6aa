import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import fc from 'fast-check';
import pMap from 'p-map';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { importVolumes } from '../../lib/volumes/import.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { startCsiPlugin } from '../support/csi.ts';
import {
  api,
  apply,
  directory,
  nomad,
  pathFor,
  plan,
  runOver,
  until,
  useCluster,
  volumesNamed,
} from './cluster.ts';
import { csiSpecs, hostSpecs, textOf, type Spec } from './specs.ts';

const plugins = scratchFolder('plugins');
const HOST_PLUGIN = `#!/bin/sh
case $1 in
  fingerprint) echo '{"version": "1.0.0"}' ;;
  create)
    [ "$DHV_VOLUME_NAME" = slow ] && sleep 25
    mkdir -p "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID.disk"
    printf '{"path": "%s", "bytes": 0}' "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID.disk" ;;
esac
`;
writeFileSync(join(plugins.path, 'disks'), HOST_PLUGIN, { mode: 0o755 });
afterAll(plugins.remove);

useCluster([{ meta: { rack: '9' }, config: `client { host_volume_plugin_dir = "${plugins.path}" }` }]);

let csiPlugin: ReturnType<typeof startCsiPlugin>;
beforeAll(async () => {
  await api('POST', '/v1/namespace/payments', { Name: 'payments' });
  csiPlugin = startCsiPlugin(nomad);
});

const capability = [{ access_mode: 'single-node-writer', attachment_mode: 'file-system' }];
const csi = { type: 'csi', plugin_id: 'test-csi', capability };

function fileOf(spec: Spec): string {
  const file = pathFor(`${String(spec.body.name)}.${spec.format}`);
  writeFileSync(file, textOf(spec));
  return file;
}

/** Has Nomad's own CLI make a volume, and gives the spec's file. */
async function makeByCli(spec: Spec): Promise<string> {
  const file = fileOf(spec);
  const detach = spec.command === 'create' && spec.body.type === 'host' ? ['-detach'] : [];
  const env = { ...cleanEnvironment(), NOMAD_ADDR: nomad.address, NOMAD_TOKEN: nomad.token };
  await promisify(execFile)(await findProgram('nomad'), ['volume', spec.command, ...detach, file], { env });
  return file;
}

const allReady = (...names: string[]) =>
  until(async () => {
    const volumes = await api('GET', '/v1/volumes?type=host&namespace=*');
    const ready = volumes.filter(({ State }) => State === 'ready').map(({ Name }) => Name);
    expect(ready).toEqual(expect.arrayContaining(names));
  });

async function imported() {
  const run = runOver({});
  return { keys: await importVolumes(run, run.manifest.clusters[0] as any), logs: run.logs };
}

async function registerWithPlugin(name: string, plugin_id: string) {
  const body = {
    type: 'host',
    name,
    plugin_id,
    node_id: nomad.clients[0].nodeId,
    host_path: directory(name),
  };
  const from = await makeByCli({ command: 'register', format: 'hcl', body });
  await allReady(name);
  return from;
}

describe.concurrent('a plugin', () => {
  test('that is still starting is waited for', async () => {
    const early = { pluginId: 'test-csi', capabilities: { accessMode: 'single-node-writer' } };
    expect(await apply({ csiVolumes: { early } })).toMatchObject({
      failures: [],
      events: [{ type: 'Volume Ready' }],
    });
  });

  test('that takes 25 seconds is waited for', async () => {
    const volumes = { slow: { pluginId: 'disks' } };
    expect(await apply({ volumes })).toMatchObject({ failures: [], events: [{ type: 'Volume Ready' }] });
  });

  test('V7: never takes over a volume that was registered with its id', async () => {
    const from = await registerWithPlugin('ledger', 'mkdir');
    const { ledger } = (await imported()).keys.volumes;
    expect(ledger).toMatchObject({ hostPath: pathFor('ledger') });
    // The last is what 6fe854d imported.
    for (const [index, declared] of [{ from }, ledger, { pluginId: 'mkdir' }].entries()) {
      const { changes } = await apply({
        volumes: { ledger: { ...declared, parameters: { mode: `075${index}` } } },
      });
      expect(changes).toMatchObject([{ outcome: 'applied', fields: [{ field: 'parameters.mode' }] }]);
      expect(await volumesNamed('ledger')).toMatchObject([{ HostPath: pathFor('ledger') }]);
    }
  });

  test('V7: that moves a volume is foreseen by the plan, and undone', async () => {
    await registerWithPlugin('archive', 'disks');
    const { warnings, failures } = await apply({
      volumes: { archive: { pluginId: 'disks', parameters: { a: 'b' } } },
    });
    expect(warnings).toEqual([expect.stringContaining(`first declare \`hostPath: ${pathFor('archive')}\``)]);
    expect(failures).toMatchObject([{ message: expect.stringContaining('put it back') }]);
    expect(await volumesNamed('archive')).toMatchObject([{ HostPath: pathFor('archive') }]);
  });

  test('V7: creates nothing for a spec with a context, or with `register`', async () => {
    const { calls } = await csiPlugin;
    const spec = (name: string, keys = {}) =>
      fileOf({ command: 'register', format: 'hcl', body: { ...csi, id: name, name, ...keys } });
    const csiVolumes = {
      media: { from: spec('media', { context: [{ server: 'nas' }] }) },
      plain: { from: spec('plain'), register: true },
    };
    expect((await apply({ csiVolumes })).failures).toEqual([]);
    const methods = calls()
      .filter(({ id, name }) => (id ?? name) in csiVolumes)
      .map(({ method }) => method);
    expect(methods).toEqual(['ValidateVolumeCapabilities', 'ValidateVolumeCapabilities']);
  });

  test("V7: keeps through an update what Nomad's CLI lost of a spec, and the context that it gave", async () => {
    await csiPlugin;
    const required = ['a', 'b'].map((zone) => ({ topology: [{ segments: [{ zone }] }] }));
    const lossy = {
      parameters: [{ encrypted: true }],
      topology_request: [{ required }],
      context: [{ a: 'b' }],
    };
    const from = await makeByCli({
      command: 'create',
      format: 'hcl',
      body: { ...csi, id: 'lossy', name: 'lossy', ...lossy },
    });
    const { changes, warnings } = await apply({
      csiVolumes: { lossy: { from, secrets: {}, mountOptions: { fsType: 'xfs' } } },
    });
    expect(changes).toMatchObject([{ outcome: 'applied', fields: [{ field: 'mountOptions.fsType' }] }]);
    expect(warnings).toEqual([
      expect.stringContaining('keeps "1" as `parameters.encrypted`'),
      expect.stringContaining('keeps its own `context`'),
      expect.stringContaining('only 1 of the 2 `required` topologies'),
    ]);
    expect((await api('GET', '/v1/volume/csi/lossy')).Context).toEqual({ by: 'plugin' });
  });
});

test("V7: a volume that Nomad's CLI made from a generated spec plans as no change, from its file and from import", async () => {
  await csiPlugin;
  const sampling = { seed: Number(process.env.SEED ?? 13), numRuns: 40 };
  const host = fc.sample(hostSpecs(nomad.clients[0].nodeId, directory('generated'), 'disks'), sampling);
  const specs = [...host, ...fc.sample(csiSpecs('test-csi'), sampling)];
  const keys = { volumes: {}, csiVolumes: {} };
  await pMap(
    specs,
    async (spec, index) => {
      const name = `generated-${index}`;
      const isHost = host.includes(spec);
      const body = { ...spec.body, name, ...(!isHost && { id: name }) };
      // Nomad's CLI refuses some of the shapes that JSON can give a topology.
      const from = await makeByCli({ ...spec, body }).catch(() => undefined);
      if (from) keys[isHost ? 'volumes' : 'csiVolumes'][name] = { from };
    },
    { concurrency: 2 },
  );
  for (const made of Object.values(keys)) expect(Object.keys(made).length).toBeGreaterThan(25);
  await allReady(...Object.keys(keys.volumes));

  const { changes, failures } = await plan(keys);
  const specOf = ({ name }) => {
    const key = /generated-\d+/.exec(name)![0];
    return readFileSync((keys.volumes[key] ?? keys.csiVolumes[key]).from, 'utf8');
  };
  expect([...failures, ...changes.map((change) => `${JSON.stringify(change)}\n${specOf(change)}`)]).toEqual(
    [],
  );

  const again = (await imported()).keys;
  for (const kind of ['volumes', 'csiVolumes'])
    expect(Object.keys(again[kind])).toEqual(expect.arrayContaining(Object.keys(keys[kind])));
  expect(await plan(again)).toMatchObject({ changes: [], failures: [] });
});

test('import leaves out, by name, what Nomad takes and a manifest does not', async () => {
  const Volume = { Name: 'relative', NodeID: nomad.clients[0].nodeId, HostPath: '.' };
  await csiPlugin;
  await api('PUT', '/v1/volume/host/register', { Volume });
  const RequestedCapabilities = [{ AccessMode: 'single-node-writer', AttachmentMode: 'file-system' }];
  await api('PUT', '/v1/volume/csi/x', {
    Volumes: [{ ID: 'a/b', PluginID: 'test-csi', RequestedCapabilities }],
  });
  const { keys, logs } = await imported();
  expect(logs.join('\n')).toMatch(
    /a\/b is left out.*relative is left out: its `hostPath` must be an absolute path/s,
  );
  expect(await plan(keys)).toMatchObject({ changes: [], failures: [] });
});
