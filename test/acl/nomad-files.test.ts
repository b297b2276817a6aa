import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startNomadEnterprise } from '../support/nomad-enterprise.ts';
import { hasNomad111 } from '../support/nomad-version.ts';
import { paste } from '../support/shell.ts';
import { folderWith } from '../support/steward.ts';
import { agent, api, expectQuiet, imported, objectWrites, plan, proxy, sync, useCluster } from './cluster.ts';

useCluster('nomad', startNomadEnterprise);

const FILES = {
  'shop.nv.hcl': `path = "/nomad/jobs/shop/"
    items {
      DB_Host = "db"
      db_host = "$\${other}"
      port    = 5432
      call    = "\${join("port=8080", {a = 1})}"
      debug   = true
      secret  = <<EOT
canary
EOT
    }
    items = { "a.b" = "" }`,
  'colour.json': { Path: 'demo/colour', Namespace: '', Items: { Colour: 'green' }, ModifyIndex: 0 },
  'pay.hcl': `name = "pay"
    description = "Payments"
    quota = "default-quota"
    meta { Owner = "ann" }
    meta { pci = true }
    capabilities { disabled_task_drivers = ["raw_exec"] }
    node_pool_config { denied = ["gpu"] }
    vault { default = "pci", allowed = ["pci", "shared"] }
    consul { default = "eu", allowed = [] }`,
  'web.json': { Name: 'web', Meta: null, ConsulConfiguration: { Default: '', Allowed: null, Denied: ['a'] } },
  'gpu.hcl':
    'node_pool "gpu" {\n node_identity_ttl = "90m"\n description = "$${a} %%{b}"\n meta { on = true }\n}',
  'arm.json': { Name: 'arm', NodeIdentityTTL: 3600e9 },
  'old.hcl': `name = "old"
    limit {
      region = "us"
      variables_limit = 5
      region_limit { memory = -1 }
    }
    limit {
      region = "eu"
      region_limit {
        device "a/gpu" { count = 0 }
        device "b/gpu" { count = 2 }
        storage { host_volumes = "10 GB" }
      }
    }`,
};

it.runIf(hasNomad111)(
  "a file that Nomad's CLI applied plans as no change, from that file and from import",
  async () => {
    const folder = folderWith(FILES);
    await paste(
      `set -e
    nomad quota init; nomad quota apply spec.hcl; nomad quota apply old.hcl
    nomad quota init -json; sed -i s/default-quota/json/ spec.json; nomad quota apply -json spec.json
    nomad namespace apply pay.hcl; nomad namespace apply -json web.json
    nomad node pool init; nomad node pool apply pool.nomad.hcl
    nomad node pool apply gpu.hcl; nomad node pool apply -json arm.json
    nomad var init; nomad var put blank @spec.nv.hcl
    nomad var put @shop.nv.hcl; nomad var put @colour.json
    nomad var put printed a=b; nomad var get -out hcl printed > printed.hcl`,
      { NOMAD_ADDR: agent.address, NOMAD_TOKEN: agent.token },
      folder,
    );
    writeFileSync(join(folder, 'printed.json'), JSON.stringify(await api('GET', 'quota/default-quota')));
    const from = (files: Record<string, string>) =>
      Object.fromEntries(Object.entries(files).map(([name, file]) => [name, { from: join(folder, file) }]));
    const fromFiles = {
      quotas: from({ 'default-quota': 'spec.hcl', json: 'spec.json', old: 'old.hcl' }),
      namespaces: from({ pay: 'pay.hcl', web: 'web.json' }),
      nodePools: from({ example: 'pool.nomad.hcl', gpu: 'gpu.hcl', arm: 'arm.json' }),
      variables: from({
        blank: 'spec.nv.hcl',
        shop: 'shop.nv.hcl',
        colour: 'colour.json',
        printed: 'printed.hcl',
      }),
    };
    const { keys, logs } = await imported();
    expect([keys.nodePools?.gpu, keys.namespaces?.pay, keys.quotas?.old, logs]).toMatchObject([
      { nodeIdentityTtl: '1h30m' },
      { vaultConfig: { default: 'pci', allowed: ['pci', 'shared'] }, consulConfig: { allowed: ['eu'] } },
      { limits: { us: { storage: { variablesMb: 5 } }, eu: { devices: { 'a/gpu': 0 } } } },
      [],
    ]);
    const edits = async (declared: object) =>
      (await plan(declared)).changes.flatMap(({ fields }) => fields.map(({ field }) => field));
    expect(await edits(fromFiles)).toEqual(Array(12).fill('owner'));
    expect(await edits({ quotas: from({ 'default-quota': 'printed.json' }) })).toEqual(['owner']);
    expect(await edits(keys)).toEqual(Array(8).fill('owner'));

    // What Steward writes from each file is what the CLI wrote.
    for (const path of [
      'namespace/pay',
      'quota/default-quota',
      'quota/old',
      'node/pool/gpu',
      'var/nomad/jobs/shop',
    ])
      await api('DELETE', path);
    expect(JSON.stringify(await sync(fromFiles))).not.toContain('canary');
    await expectQuiet(fromFiles);
    expect((await imported()).keys).toEqual(keys);
    expect((await api('GET', 'var/nomad/jobs/shop')).Items).toMatchObject({
      DB_Host: 'db',
      secret: 'canary\n',
    });
  },
);

it("makes a quota before its namespace, keeps it while in use, and keeps a namespace's other settings", async () => {
  const VaultConfiguration = { Default: 'pci', Allowed: [], Denied: null };
  await api('POST', 'namespace/team', { Name: 'team', VaultConfiguration });
  const quotas = { small: { limits: { global: { cpu: 500 } } } };
  await sync({ namespaces: { team: { quota: 'small' } }, quotas }, { adopt: true });
  expect(objectWrites().map(({ path }) => path)).toEqual(['/v1/quota/small', '/v1/namespace/team']);
  expect(await api('GET', 'namespace/team')).toMatchObject({ Quota: 'small', VaultConfiguration });

  const deletion = async (team: object) =>
    (await plan({ namespaces: { team } }, { prune: true })).changes.find(({ name }) => name === 'small');
  expect((await deletion({}))?.blocked).toMatch(/still used by namespace team/);
  expect((await deletion({ description: 'Edited' }))?.blocked).toMatch(/still used by namespace team/);
  expect((await deletion({ quota: '' }))?.fields).toMatchObject([
    { field: 'limits.global.cpu', widens: true },
  ]);
  proxy.reset();
  await sync({ namespaces: { team: { quota: '' } } }, { prune: true });
  await expect(api('GET', 'quota/small')).rejects.toThrow(/404/);
});

it('marks the end of an empty `allowed`, which allows only the default', async () => {
  await api('POST', 'namespace/closed', { Name: 'closed', NodePoolConfiguration: { Allowed: [] } });
  const { changes } = await plan({ namespaces: { closed: { nodePoolConfig: { denied: ['gpu'] } } } });
  expect(changes[0]?.fields).toContainEqual(
    expect.objectContaining({ field: 'nodePoolConfig.allowed', before: ['default'], widens: true }),
  );
});

it('marks the deletion of a Sentinel policy in a plan', async () => {
  const strict = { scope: 'submit-job', enforcementLevel: 'hard-mandatory', policy: 'main = false' };
  await sync({ sentinelPolicies: { strict } });
  const marks = async (prune: boolean) =>
    (await plan({}, { prune })).changes
      .find(({ name }) => name === 'strict')
      ?.fields.flatMap(({ gains = [] }) => gains);
  expect([await marks(false), await marks(true)]).toEqual([[], ['submit-job is no longer checked by it']]);
});
