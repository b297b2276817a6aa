import { describe, expect, it } from 'vitest';
import * as consulKinds from '../../lib/kinds/consul/index.ts';
import * as nomadKinds from '../../lib/kinds/nomad/index.ts';
import { sectionsOf } from '../../lib/manifest/acl.ts';
import { mergePlans } from '../../lib/reconcile/plan.ts';
import { reportOf } from '../../lib/reconcile/result.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { declarationsOf } from '../../lib/sync/declared.ts';
import { planCluster } from '../../lib/sync/plan.ts';
import { startLaterConsul } from '../support/later-consul/start.ts';
import { startNomadEnterprise } from '../support/nomad-enterprise.ts';
import { hastyClock, startRun } from '../support/steward.ts';
import { selfSigned } from './certificate.ts';
import {
  api,
  aws,
  bind,
  jwtMethod,
  ledger,
  manifestWith,
  objectsOf,
  proxy,
  PUBLIC_KEY,
  READ,
  useCluster,
  WRITE,
  writes,
} from './cluster.ts';

const KINDS = { nomad: nomadKinds, consul: consulKinds };

/** A sync that shows nothing which is left. */
async function sync(declared: object, { prune = false, adopt = false, name = 'prod' } = {}) {
  const run = startRun(manifestWith(declared, name), { aws, clock: hastyClock() });
  const [cluster] = run.manifest.clusters;
  const sections = sectionsOf(cluster);
  proxy.reset();
  const plan = await planCluster(run, declarationsOf(run.manifest, cluster, sections, { prune, adopt }));
  expect(writes()).toEqual([]);
  const steps = plan.steps?.filter(({ change }) => !change.left);
  const report = reportOf(await applyAcl(run, mergePlans([{ ...plan, steps }])));
  await run.close();
  const outcomes = report.changes.map((one) => `${one.outcome} ${one.action} ${one.kind} ${one.name}`);
  return { ...report, outcomes };
}

async function expectQuiet(declared: object, options?: object) {
  const { changes, failures, warnings } = await sync(declared, options);
  expect([changes, failures, warnings, writes()]).toEqual([[], [], [], []]);
}

const get = (path: string) =>
  api('GET', path).catch((error) => (/: 404/.test(error.message) ? undefined : Promise.reject(error)));
const first = async (kind) => (await objectsOf(kind)).at(-1);
const readKey = async (key: string) => atob((await get(`kv/${key}`))?.[0].Value ?? '') || undefined;
const putKey = (Key: string, value: string) =>
  api('PUT', 'txn', [{ KV: { Verb: 'set', Key, Value: btoa(value) } }]);

/** An object as a hand sees it, past Steward's code. `edit` makes it or changes it, so that it is not as declared. */
const stored = (method: string, path: string, read: () => Promise<any>, made: object, edited: object) => ({
  read,
  async edit() {
    const object = await read();
    const id = object && !path.endsWith('/web') ? (object.ID ?? object.Name) : undefined;
    await api(method, id ? `${path}/${id}` : path, { ...(object ?? made), ...edited });
  },
  edited,
});
const inNomad = (path: string, edited: object, made: object = {}) =>
  stored('POST', `${path}/web`, () => get(`${path}/web`), { Name: 'web', ...made }, edited);
const byId = (method: string, kind: string, made: object, edited: object) =>
  stored(method, `acl/${kind}`, () => first(kind), made, edited);
const singleton = (path: string, edited: object, read = () => get(path)) => ({
  read,
  edited,
  edit: async () => api('PUT', path, { ...(await read()), ...edited }),
});

const SCHEDULER = 'operator/scheduler/configuration';
const policies = { a: { rules: '' }, b: { rules: '' } };
/** Consul checks only the form of a service account's token. */
const JWT = `${btoa('{"alg":"none"}')}.${btoa('{"sub":"sa"}')}.c2ln`.replaceAll('=', '');
const kubernetes = (ca: string, bindingRules?: object[]) => ({
  type: 'kubernetes',
  config: { host: 'https://k8s.invalid', caCert: ca, serviceAccountJwt: JWT },
  bindingRules,
});

/** By the kind's name. `declare` gives the manifest's keys for one object, and `base` what that object needs. */
const SAMPLES = {
  nomad: {
    namespace: () => ({
      declare: (name) => ({ namespaces: { [name]: { description: 'Ours' } } }),
      ...inNomad('namespace', { Description: 'Theirs' }),
    }),
    'node pool': () => ({
      declare: (name) => ({ nodePools: { [name]: { description: 'Ours' } } }),
      ...inNomad('node/pool', { Description: 'Theirs' }),
    }),
    'scheduler config': () => ({
      declare: () => ({ schedulerConfig: { schedulerAlgorithm: 'spread' } }),
      ...singleton(
        SCHEDULER,
        { SchedulerAlgorithm: 'binpack' },
        async () => (await get(SCHEDULER)).SchedulerConfig,
      ),
    }),
    policy: () => ({
      declare: (name) => ({ policies: { [name]: { rules: READ } } }),
      ...inNomad('acl/policy', { Rules: WRITE }),
    }),
    role: () => ({
      base: { policies },
      declare: (name) => ({ roles: { [name]: { policies: ['a'] } } }),
      ...byId('POST', 'role', { Name: 'web' }, { Policies: [{ Name: 'b' }] }),
    }),
    'auth method': () => ({
      declare: (name) => ({ authMethods: { [name]: jwtMethod() } }),
      ...byId(
        'POST',
        'auth-method',
        { Name: 'web', Type: 'JWT', MaxTokenTTL: '1h', Config: { JWTValidationPubKeys: [PUBLIC_KEY] } },
        { TokenLocality: 'global' },
      ),
    }),
    'binding rule': () => ({
      base: { policies, authMethods: { ci: jwtMethod() } },
      declare: () => ({ authMethods: { ci: jwtMethod([bind('web', 'a', 'policy')]) } }),
      ...byId(
        'POST',
        'binding-rule',
        { AuthMethod: 'ci', BindType: 'policy', BindName: 'a' },
        { Selector: 'value.team == "x"' },
      ),
    }),
    quota: () => ({
      declare: (name) => ({ quotas: { [name]: { limits: { global: { cpu: 500 } } } } }),
      ...inNomad('quota', { Limits: [{ Region: 'global', RegionLimit: { CPU: 900 } }] }),
    }),
    'sentinel policy': () => ({
      declare: (name) => ({
        sentinelPolicies: {
          [name]: { scope: 'submit-job', enforcementLevel: 'hard-mandatory', policy: 'main = true' },
        },
      }),
      ...inNomad(
        'sentinel/policy',
        { EnforcementLevel: 'advisory' },
        { Scope: 'submit-job', Policy: 'main = true' },
      ),
    }),
    variable: () => ({
      declare: (name) => ({ variables: { [name]: { items: { mode: 'ours' } } } }),
      ...stored('PUT', 'var/web', () => get('var/web'), {}, { Items: { mode: 'theirs' } }),
    }),
  },
  consul: {
    policy: () => ({
      declare: (name) => ({ policies: { [name]: { rules: 'acl = "read"' } } }),
      ...byId('PUT', 'policy', { Name: 'web' }, { Rules: 'acl = "write"' }),
    }),
    role: () => ({
      declare: (name) => ({ roles: { [name]: {} } }),
      ...byId('PUT', 'role', { Name: 'web' }, { ServiceIdentities: [{ ServiceName: 'db' }] }),
    }),
    'auth method': (CACert = selfSigned()) => ({
      declare: (name) => ({ authMethods: { [name]: kubernetes(CACert) } }),
      ...byId(
        'PUT',
        'auth-method',
        { Name: 'web', Type: 'kubernetes' },
        { Config: { Host: 'https://other.invalid', CACert, ServiceAccountJWT: JWT } },
      ),
    }),
    'binding rule': (ca = selfSigned()) => ({
      base: { authMethods: { ci: kubernetes(ca) } },
      declare: () => ({ authMethods: { ci: kubernetes(ca, [{ bindType: 'service', bindName: 'web' }]) } }),
      ...byId('PUT', 'binding-rule', { AuthMethod: 'ci', BindType: 'service' }, { BindName: 'db' }),
    }),
    'built-in token': () => ({
      declare: () => ({ anonymousToken: {} }),
      ...singleton('acl/token/00000000-0000-0000-0000-000000000002', {
        ServiceIdentities: [{ ServiceName: 'db' }],
      }),
    }),
    key: () => ({
      declare: (name) => ({ keys: { [name]: { value: 'ours' } } }),
      read: async () => (await get('kv/web'))?.[0],
      edit: () => putKey('web', 'theirs'),
      edited: { Value: btoa('theirs') },
    }),
    'config entry': () => ({
      declare: (name) => ({ configEntries: { [`service-defaults/${name}`]: { protocol: 'http' } } }),
      read: () => get('config/service-defaults/web'),
      edit: () => api('PUT', 'config', { Kind: 'service-defaults', Name: 'web', Protocol: 'grpc' }),
      edited: { Protocol: 'grpc' },
    }),
    namespace: () => ({
      declare: (name) => ({ namespaces: { [name]: { description: 'Ours' } } }),
      ...stored('PUT', 'namespace', () => get('namespace/web'), { Name: 'web' }, { Description: 'Theirs' }),
    }),
  },
};

const consulLedger = async () => {
  const pages = (await get('kv/nomad-steward/_acl/?recurse')) ?? [];
  return Object.assign({}, ...pages.map(({ Value }) => JSON.parse(atob(Value)).items));
};

describe.each([
  ['Nomad', 'nomad', undefined],
  ['Nomad Enterprise (modelled)', 'nomad', startNomadEnterprise],
  ['Consul', 'consul', undefined],
  ['Consul Enterprise (modelled)', 'consul', () => startLaterConsul({ enterprise: true })],
] as const)('every kind of %s', (_title, product, model) => {
  useCluster(product, model);
  const kinds = Object.values(KINDS[product])
    .flatMap(({ kind }) => [kind, kind.rules ?? []].flat())
    .filter((kind) => Boolean(kind.mayBeLacking && kind.ownerIn === 'ledger') === Boolean(model));

  it.each(kinds)(
    'A1, A3: a $name is adopted, put back, removed and made as its kind states',
    async (kind) => {
      const { base = {}, declare, read, edit, edited } = SAMPLES[product][kind.name]();
      const declared = { ...base, ...declare('web') };
      async function expectChange(action: string, wanted = declared, options?: object) {
        const { changes, failures } = await sync(wanted, options);
        expect([changes, failures]).toMatchObject([[{ kind: kind.name, action, outcome: 'applied' }], []]);
        await expectQuiet(wanted, options);
        return changes[0].fields.map(({ field }) => field);
      }
      await sync(base);

      // Made by hand: pruning spares it, and declaring it adopts it.
      await edit();
      await expectQuiet(base, { prune: true });
      expect(await expectChange('update', declared, { adopt: true })).toContain('owner');
      expect(await read()).not.toMatchObject(edited);
      const entries = Object.keys(await (product === 'nomad' ? ledger() : consulLedger()));
      expect(entries.some((key) => key.startsWith(`${kind.name}/`))).toBe(kind.ownerIn === 'ledger');

      // Changed by hand: it is put back, and is still ours.
      await edit();
      expect(await read()).toMatchObject(edited);
      expect(await expectChange('update')).not.toContain('owner');
      expect(await read()).not.toMatchObject(edited);

      // No longer declared: `prune: false` leaves it, and nothing removes one that is permanent.
      await expectQuiet({ ...base, prune: false });
      const isPermanent = kind.category === 'permanent';
      await (isPermanent
        ? expectQuiet(base, { prune: true })
        : expectChange('delete', base, { prune: true }));
      const isBuiltIn = Boolean(kind.initial?.('web'));
      expect(Boolean(await read())).toBe(isPermanent || isBuiltIn);
      if (!isPermanent) await expectChange(isBuiltIn ? 'update' : 'create');

      // A name in another case is another object only if names have a case.
      const shouted = { ...base, ...declare('WEB'), prune: false };
      const isNamed = declare.length > 0;
      await (isNamed && kind.namesHaveCase ? expectChange('create', shouted) : expectQuiet(shouted));
    },
  );
});

describe("Consul's keys", () => {
  useCluster('consul');
  const both = { keys: { 'db/Host': { value: 'upper' }, 'db/host': { value: 'lower' } } };

  it('A1, A3: keep db/Host beside db/host, are refused to another manifest, and are pruned one by one', async () => {
    const values = () => Promise.all(['db/Host', 'db/host'].map(readKey));
    await sync(both);
    expect(await values()).toEqual(['upper', 'lower']);
    await expectQuiet(both, { prune: true });
    expect((await sync(both, { name: 'other' })).changes[0].blocked).toMatch(/belongs to prod\/apps/);

    await sync({ keys: { 'db/host': both.keys['db/host'] } }, { prune: true });
    expect(await values()).toEqual([undefined, 'lower']);
    await sync({}, { prune: true });
    expect([await values(), await consulLedger()]).toEqual([[undefined, undefined], {}]);
  });

  it('A3: go to only one of two manifests that adopt one at once', async () => {
    await putKey('shared', 'same');
    const run = (name: string) =>
      startRun(manifestWith({ keys: { shared: { value: 'same' } } }, name), { aws });
    const planned = await Promise.all(
      [run('one'), run('two')].map(async (one) => {
        const declarations = declarationsOf(one.manifest, one.manifest.clusters[0]);
        return [one, mergePlans([await planCluster(one, declarations)])] as const;
      }),
    );
    const results = await Promise.all(planned.map(([one, plan]) => applyAcl(one, plan)));
    expect(results.flatMap(({ failures }) => failures)).toMatchObject([{ code: 'conflict' }]);
  });

  it('stop at a record from a later release', async () => {
    await putKey('nomad-steward/_acl/0', '{"format":"2"}');
    await expect(sync(both)).rejects.toMatchObject({ code: 'unknown-format' });
  });
});
