// Each release sets up an installation on real agents, which is then upgraded to today's code. A control stays on the latest
// release. All go through the same steps, in order, so what a release would have printed and published is seen, not recorded.

import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { startConsul, type Consul } from '../../sandbox/agents/consul.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { startCsiPlugin } from '../support/csi.ts';
import { expectKept, shapeOf } from './contract.ts';
import { startInstallation, type Installation } from './installation.ts';
import { LATEST, RELEASES, TODAY } from './releases.ts';

const SUCCESS = { exitStatus: 0, failures: [] };
const FIRST_REQUEST = Date.now() - 10 * MINUTE;
const TOKENS = ['apps/credential', 'apps/ci', 'mesh/web'];

let nomad: Nomad;
let consul: Consul;
let csiPlugin: Promise<unknown>;

beforeAll(async () => {
  [nomad, consul] = await Promise.all([startNomad({ clients: 1 }), startConsul()]);
  csiPlugin = startCsiPlugin(nomad);
});
afterAll(() => Promise.all([nomad?.stop(), consul?.stop()]));

const list = (agent: Nomad | Consul, path: string): Promise<any> => agent.api('GET', `/v1/${path}`);

const liveAccessors = async (): Promise<string[]> =>
  [...(await list(nomad, 'acl/tokens')), ...(await list(consul, 'acl/tokens'))].map(
    ({ AccessorID }) => AccessorID,
  );

const volumeNames = async (): Promise<string[]> =>
  (await list(nomad, 'volumes?type=host')).map(({ Name }) => Name);

const volumeEvent = (type: string, steward: string, time = Date.now(), volume = 'tenant') => ({
  source: 'test',
  'detail-type': `Volume ${type}`,
  time: new Date(time).toISOString(),
  detail: { steward, cluster: 'apps', volume, id: 'acme' },
});

const changesIn = ({ changes }) =>
  changes.map(({ action, cluster, kind }) => `${action} ${cluster} ${kind}`).toSorted();

/** Leaves each token with a predecessor that is still within its grace. */
async function populate({ name, manifest, aws, steward, invoke }: Installation) {
  const succeed = async (...commands: string[]) => {
    for (const command of commands) expect(await steward(command)).toMatchObject(SUCCESS);
  };
  // The CSI plugin takes 20 seconds to become healthy, so all else is done meanwhile.
  const { apps } = manifest.clusters;
  const { csiVolumes } = apps;
  apps.csiVolumes = {};

  aws.secrets.createSecret({ Name: 'hidden', SecretString: '{"client":"one","csi":"one"}' });
  expect(await steward('init apps', { NOMAD_TOKEN: nomad.token })).toMatchObject({ minted: true });
  expect(await steward('init mesh', { CONSUL_HTTP_TOKEN: consul.token })).toMatchObject({ minted: true });
  await Promise.all([
    succeed('apply --yes --only acl', 'rotate apps/ci mesh/web --create', 'rotate --all'),
    succeed('apply --yes --only volumes'),
    invoke('provision-volumes', volumeEvent('Requested', name, FIRST_REQUEST)),
    csiPlugin,
  ]);

  apps.csiVolumes = csiVolumes;
  await succeed('apply --yes --only volumes');
}

describe('what a release stored', () => {
  let control: Installation;
  let upgraded: Installation[] = [];

  beforeAll(async () => {
    control = await startInstallation('control', LATEST, nomad, consul);
    upgraded = await Promise.all(
      RELEASES.map((release) => startInstallation(`from-${release.name}`, release, nomad, consul)),
    );
    await Promise.all([control, ...upgraded].map(populate));
    for (const installation of [control, ...upgraded]) installation.forgetOutput();
    for (const installation of upgraded) installation.version = TODAY;
    // `apply` refuses to run beside a function that has another manifest.
    for (const { deploy } of [control, ...upgraded]) deploy('provision-volumes');
  });
  afterAll(() => Promise.all([control, ...upgraded].map((installation) => installation?.stop())));

  /** Waits for all, so that one's failure leaves nothing running into the next step. */
  const inEach = (step: (installation: Installation) => Promise<void>) => async () => {
    const runs = [control, ...upgraded].map(step);
    await Promise.allSettled(runs);
    for (const run of runs) await run;
  };

  /** For what 6fe854d did not store. */
  const inLater: typeof inEach = (step) =>
    inEach(async (installation) => {
      if (installation.release !== RELEASES[0]) await step(installation);
    });

  test(
    "is read with no write but that of the owner's credential",
    inEach(async ({ name, steward, invoke, writes }) => {
      const { changes } = await steward('apply --yes --only acl');
      const fields = changes.flatMap((change) => change.fields);
      expect(fields.filter(({ field, widens }) => field !== 'ownerCredential' || widens)).toEqual([]);
      const before = writes();
      const healthy = TOKENS.map((token) => ({ token, state: 'healthy' }));
      const unchanged = { changes: [], failures: [] };

      expect(await steward('validate')).toMatchObject({ exitStatus: 0, name });
      expect(await steward('init mesh')).toMatchObject({ exitStatus: 0, minted: false });
      expect(await steward('apply --yes --prune')).toMatchObject({ exitStatus: 0, ...unchanged });
      expect(await steward('import --cluster mesh')).toHaveProperty(['clusters', 'mesh', 'roles', name]);
      const { tokens } = await steward('status');
      expect(tokens).toEqual(
        expect.arrayContaining(healthy.map((status) => expect.objectContaining(status))),
      );
      expect(await invoke('sweep-tokens')).toMatchObject({ rotated: [], revoked: [], failures: [] });
      expect(await invoke('sync-acl', { prune: true })).toMatchObject(unchanged);
      expect(await invoke('provision-volumes')).toMatchObject(unchanged);
      expect(writes()).toEqual(before);
    }),
  );

  test(
    'shows that a hidden secret has changed',
    inEach(async ({ aws, steward }) => {
      aws.secrets.putSecretValue({ SecretId: 'hidden', SecretString: '{"client":"two","csi":"two"}' });
      const plan = await steward('plan --detailed-exitcode');
      expect(plan.exitStatus).toBe(2);
      expect(changesIn(plan)).toEqual(['update apps CSI volume', 'update apps auth method']);
      expect(await steward('apply --yes')).toMatchObject(SUCCESS);
    }),
  );

  test(
    'is rotated, and revoked after its grace or at once',
    inEach(async ({ name, manifest, aws, steward, deploy, stored }) => {
      const old = TOKENS.map(stored);
      aws.secrets.rotateSecret({
        SecretId: `${name}/apps/ci`,
        RotationLambdaARN: deploy('rotate-token').arn,
      });
      await aws.secrets.idle();
      const atOnce = await steward('rotate apps/credential mesh/web --revoke-old');
      expect(atOnce).toMatchObject({ ...SUCCESS, revoked: { length: 4 } });
      expect(await liveAccessors()).toContain(old[1].accessor_id);

      manifest.clusters.apps.tokens.ci.rotation = { grace: '0s' };
      // A local sweep by another manifest than the deployed one is refused.
      deploy('sweep-tokens');
      const replaced = { token: 'ci', reason: 'replaced' };
      expect(await steward('sweep')).toMatchObject({ ...SUCCESS, revoked: [replaced, replaced] });

      const live = await liveAccessors();
      expect(old.filter(({ accessor_id }) => live.includes(accessor_id))).toEqual([]);
      expect(live).toEqual(expect.arrayContaining(TOKENS.map((token) => stored(token).accessor_id)));
      expect((await list(nomad, `var/${name}/ci`)).Items.token).toBe(stored('apps/ci').secret_id);
      for (const [index, token] of TOKENS.entries())
        expectKept(shapeOf(old[index], token), shapeOf(stored(token), token), `${token}.secret_id: string`);
    }),
  );

  test(
    'gives a retired token its rights back',
    inLater(async ({ name, steward, beforeUpgrade }) => {
      const handMade = [
        ['apps', nomad, 'POST', { Type: 'client', Policies: [name] }],
        ['mesh', consul, 'PUT', { Description: 'By hand', Policies: [{ Name: name }] }],
      ] as const;
      for (const [cluster, agent, method, token] of handMade) {
        const { AccessorID }: any = await agent.api(method, '/v1/acl/token', token);
        const retire = `retire ${cluster} ${AccessorID} --yes`;
        await beforeUpgrade(async () => expect(await steward(retire)).toMatchObject(SUCCESS));

        expect(await steward(`${retire} --undo`)).toMatchObject({
          ...SUCCESS,
          tokens: [{ wasRetired: true }],
        });
        expect(await list(agent, `acl/token/${AccessorID}`)).toMatchObject(token);
        await agent.api('DELETE', `/v1/acl/token/${AccessorID}`);
      }
    }),
  );

  test(
    "keeps a person's cancelling of its drain",
    inLater(async ({ name, manifest, invoke, beforeUpgrade }) => {
      const { nodeId } = await nomad.addClient({ name, meta: { instance: `i-${name}` } });
      Object.assign(manifest.clusters.apps, { nodes: {}, instanceIdAttribute: '${meta.instance}' });
      const warning = {
        'detail-type': 'EC2 Spot Instance Interruption Warning',
        time: new Date().toISOString(),
        detail: { 'instance-id': `i-${name}`, 'instance-action': 'terminate' },
      };
      await beforeUpgrade(async () => {
        expect(await invoke('drain-nodes', warning)).toMatchObject({ changes: [{ action: 'drain' }] });
      });
      await nomad.api('POST', `/v1/node/${nodeId}/drain`, { DrainSpec: null, MarkEligible: true });

      expect(await invoke('drain-nodes', warning)).toMatchObject({ changes: [], failures: [] });
    }),
  );

  test(
    'protects a volume that was requested again from an earlier release, and then lists only real volumes',
    inLater(async ({ name, version, invoke, beforeUpgrade }) => {
      await beforeUpgrade(() =>
        invoke('provision-volumes', volumeEvent('Requested', name, FIRST_REQUEST + 2 * MINUTE)),
      );

      const volumes = await list(nomad, 'volumes?type=host');
      const { ID } = volumes.find(({ Name }) => Name === `${name}-tenant-acme`);
      const namesWithId = async () => (await volumeNames()).filter((one) => one.includes(ID));
      expect(await namesWithId()).toEqual([expect.stringContaining('.requested.')]);

      // The second time, only the variable knows of the request.
      for (const time of [FIRST_REQUEST + MINUTE, FIRST_REQUEST + 2 * MINUTE]) {
        const released = await invoke('provision-volumes', volumeEvent('Released', name, time));
        expect(released).toMatchObject({ warnings: [expect.stringContaining('stays')], failures: [] });
        expect(await volumeNames()).toContain(`${name}-tenant-acme`);
        expect(await namesWithId()).toHaveLength(version === TODAY ? 0 : 1);
      }
    }),
  );

  test(
    'is released, if it is an on-demand volume',
    inEach(async ({ name, invoke }) => {
      const overtaken = volumeEvent('Released', name, FIRST_REQUEST - MINUTE);
      for (const event of [overtaken, volumeEvent('Requested', name)])
        expect(changesIn(await invoke('provision-volumes', event))).toEqual([]);

      const released = await invoke('provision-volumes', volumeEvent('Released', name));
      expect(changesIn(released)).toEqual(['delete apps host volume']);
      expect((await volumeNames()).filter((volume) => volume.startsWith(name))).toEqual([`${name}-cache`]);
    }),
  );

  test(
    'is pruned once it is no longer declared',
    inEach(async ({ name, manifest, aws, awsClock, steward, deploy }) => {
      for (const token of ['apps/ci', 'mesh/web']) aws.secrets.deleteSecret({ SecretId: `${name}/${token}` });
      for (const cluster of Object.values<object>(manifest.clusters))
        Object.assign(cluster, { tokens: {}, authMethods: {}, roles: {}, policies: {} });

      deploy('sweep-tokens');
      // The releases revoked at once. Today's first sweep starts a grace.
      const first = await steward('sweep');
      awsClock.ahead = 2 * HOUR;
      const second = await steward('sweep');
      awsClock.ahead = 0;
      expect([first, second]).toMatchObject([SUCCESS, SUCCESS]);
      const undeclared = { reason: 'undeclared' };
      expect([...first.revoked, ...second.revoked]).toMatchObject([undeclared, undeclared]);
      expect(await steward('apply --yes --prune')).toMatchObject(SUCCESS);
      for (const agent of [nomad, consul]) {
        for (const kind of ['policies', 'roles', 'auth-methods', 'binding-rules'])
          expect(JSON.stringify(await list(agent, `acl/${kind}`))).not.toContain(name);
      }
    }),
  );

  test(
    'fails with the same codes and exit statuses',
    inEach(async ({ name, manifest, steward, deploy, invoke }) => {
      const broken = { policies: ['missing'] };
      Object.assign(manifest.clusters.apps, { roles: { [name]: broken }, tokens: { broken } });
      deploy('sweep-tokens');
      for (const command of [
        'apply --yes --only acl',
        'rotate apps/broken --create',
        'status',
        'rotate apps/typo',
      ])
        expect(await steward(command)).toMatchObject({ exitStatus: 1 });
      await expect(
        invoke('provision-volumes', volumeEvent('Requested', name, Date.now(), 'typo')),
      ).rejects.toThrow(/typo/);
    }),
  );

  test("gave JSON and events with every key that the release's docs show", () => {
    expect(new Set(control.aws.events.map(({ DetailType }) => DetailType))).toEqual(
      new Set([
        'ACL Changed',
        'ACL Sync Failed',
        'Node Drained',
        'Node Draining',
        'Token Revoked',
        'Token Rotated',
        'Token Rotation Failed',
        'Volume Failed',
        'Volume Ready',
        'Volume Removed',
      ]),
    );
    expectKept(control.shapes(), upgraded.at(-1)!.shapes(), 'status.tokens[].state = healthy');
  });
});
