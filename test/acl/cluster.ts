import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { preview, reportOf } from '../../lib/reconcile/result.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { importAcl } from '../../lib/sync/import.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { startProxy, type Proxy } from '../support/proxy.ts';
import { hastyClock, startRun } from '../support/steward.ts';
import { loginTokenOf, READ } from './declarations.ts';

export * from './declarations.ts';

/** One agent for a file's tests, emptied before each. Steward reaches it through the proxy, and `api` does not. */
export let agent: Awaited<ReturnType<typeof startNomad | typeof startConsul>>;
export let aws: Aws;
export let proxy: Proxy;
let type: 'nomad' | 'consul';

export const api = (method: string, path: string, body?: unknown, token?: string): Promise<any> =>
  agent.api(method, `/v1/${path}`, body, token);

const list = async (path: string): Promise<any[]> => (await api('GET', path)) ?? [];
const PLURALS = {
  'binding-rule': 'binding-rules',
  'auth-method': 'auth-methods',
  role: 'roles',
  policy: 'policies',
};
const isBuiltIn = ({ Name }) => Name === 'global-management';

export async function objectsOf(kind: keyof typeof PLURALS): Promise<any[]> {
  const stubs = (await list(`acl/${PLURALS[kind]}`)).filter((stub) => !isBuiltIn(stub));
  return Promise.all(stubs.map(({ ID, Name }) => api('GET', `acl/${kind}/${ID ?? Name}`)));
}

export const namesOf = async (kind: keyof typeof PLURALS) =>
  (await objectsOf(kind)).map(({ Name }): string => Name).toSorted();

const userVariables = async () =>
  type === 'nomad'
    ? (await list('vars?namespace=*')).filter(({ Path }) => !Path.startsWith('nomad-steward/'))
    : [];

/** The items of each variable but Steward's own records, by `namespace/path`. */
export async function variables(): Promise<Record<string, Record<string, string>>> {
  const read = async ({ Namespace, Path }) => [
    `${Namespace}/${Path}`,
    (await api('GET', `var/${Path}?namespace=${Namespace}`)).Items,
  ];
  return Object.fromEntries(await Promise.all((await userVariables()).map(read)));
}

export async function wipe() {
  if (type === 'consul') await api('DELETE', 'kv/?recurse');
  for (const { Namespace, Path } of await userVariables())
    await api('DELETE', `var/${Path}?namespace=${Namespace}`);
  // Nomad refuses those that are built in or in use, and only Enterprise has the last two kinds.
  for (const kind of type === 'nomad' ? ['namespace', 'node/pool', 'quota', 'sentinel/policy'] : [])
    for (const { Name } of await list(`${kind.replace(/y$/, 'ie')}s`).catch(() => []))
      await api('DELETE', `${kind}/${Name}`).catch(() => undefined);
  for (const [kind, plural] of Object.entries(PLURALS)) {
    const stubs = (await list(`acl/${plural}`)).filter((stub) => !isBuiltIn(stub));
    await Promise.all(stubs.map(({ ID, Name }) => api('DELETE', `acl/${kind}/${ID ?? Name}`)));
  }
}

/** `options` are those of the agent, or a function that starts it. */
export function useCluster(product: typeof type, options?: any) {
  beforeAll(async () => {
    type = product;
    const start = type === 'nomad' ? startNomad : startConsul;
    [agent, aws] = await Promise.all([
      typeof options === 'function' ? options() : start(options),
      startAws(),
    ]);
    proxy = await startProxy(agent.address);
  });
  beforeEach(async () => {
    proxy.reset();
    await wipe();
  });
  afterAll(() => Promise.all([proxy.stop(), aws.stop(), agent.stop()]));
}

export const clusterWith = (keys: object) => ({
  type,
  address: proxy.address,
  credential: agent.token,
  ...keys,
});

export const manifestWith = (keys: object, name = 'prod') => ({
  name,
  clusters: { apps: clusterWith(keys) },
});

async function reconcile(
  keys: object,
  { name, prune, adopt, isUnattended, manifest, ...options }: any,
  isDry: boolean,
) {
  const run = startRun(manifest ?? manifestWith(keys, name), { aws, clock: hastyClock(), ...options });
  const planned = await planAcl(run, { prune, adopt, isUnattended });
  const report = reportOf(isDry ? preview(planned) : await applyAcl(run, planned));
  await run.close();
  const outcomes = report.changes.map(
    ({ outcome, action, kind, name: of }) => `${outcome} ${action} ${kind} ${of}`,
  );
  return { ...report, outcomes, events: run.events };
}

export const plan = (keys: object, options: object = {}) => reconcile(keys, options, true);
export const attempt = (keys: object, options: object = {}) => reconcile(keys, options, false);

/** A sync that must succeed. */
export async function sync(keys: object, options: object = {}) {
  const report = await attempt(keys, options);
  expect(report.failures).toEqual([]);
  return report;
}

/** What `import` makes of the cluster, and what it says on the way. */
export async function imported(keys: object = {}) {
  const run = startRun(manifestWith(keys), { aws });
  return { keys: await importAcl(run, run.manifest.clusters[0]), logs: run.logs };
}

export const writes = () => proxy.calls.filter(({ method }) => method !== 'GET');
export const objectWrites = () => writes().filter(({ path }) => !path.startsWith('/v1/var/'));

export async function expectQuiet(keys: object, options: object = {}) {
  proxy.reset();
  const report = await sync(keys, options);
  expect([report.changes.filter(({ left }) => !left), report.events, writes()]).toEqual([[], [], []]);
  return report;
}

const VOLATILE = new Set(['ID', 'Hash', 'CreateIndex', 'ModifyIndex', 'CreateTime', 'ModifyTime']);

/** All that decides anyone's access, in a form that does not depend on how it came about. */
export async function snapshot() {
  const all = await Promise.all(Object.keys(PLURALS).map((kind: any) => objectsOf(kind)));
  const stable = (key: string, value: any) => {
    if (VOLATILE.has(key) || !value || (typeof value === 'object' && Object.keys(value).length === 0))
      return undefined;
    return key === 'Policies' ? value.map(({ Name }) => Name).toSorted() : value;
  };
  return all.flatMap((objects) => objects.map((object) => JSON.stringify(object, stable)).toSorted());
}

export function putSecret(Name: string, SecretString: string) {
  aws.secrets.createSecret({ Name, SecretString });
  return (next: string) => aws.secrets.putSecretValue({ SecretId: Name, SecretString: next });
}

export const postPolicy = (Name: string, Rules = READ) => api('POST', `acl/policy/${Name}`, { Name, Rules });
export const postRule = (rule: object) => api('POST', 'acl/binding-rule', { AuthMethod: 'ci', ...rule });

export const ledger = async (): Promise<Record<string, string>> => {
  const pages = await api('GET', 'vars?prefix=nomad-steward/_acl/');
  const read = await Promise.all(pages.map(({ Path }) => api('GET', `var/${Path}`)));
  return Object.assign({}, ...read.map(({ Items }) => Items));
};

/** The token that a member of this team gets, if any. */
export async function logIn(team: string, AuthMethodName = 'ci') {
  const LoginToken = await loginTokenOf(team);
  return api('POST', 'acl/login', { AuthMethodName, LoginToken }, '').catch((error) => {
    if (!/no role or policy bindings matched/.test(error.message)) throw error;
  });
}
