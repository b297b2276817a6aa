// A stack that the latest release deployed is upgraded and then changed, while its consumers call between Steward's writes.
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { DAY, HOUR } from '../../lib/core/clock.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { bind, jwtMethod, loginTokenOf, PUBLIC_KEY } from '../acl/declarations.ts';
import { SandboxStack } from '../infra/cloudformation.ts';
import { SharedClock } from '../infra/shared-clock.ts';
import { synthesize, type Synthesized } from '../infra/synthesize.ts';
import { startProxy } from '../support/proxy.ts';
import { cliIn } from '../support/steward.ts';
import { findTool } from '../support/tools.ts';
import { load } from './packages.ts';
import { LATEST, TODAY } from './releases.ts';

const TYPES = ['nomad', 'consul'] as const;
const RULES = { nomad: 'node { policy = "read" }', consul: 'operator = "read"' };
const PROBES = { nomad: '/v1/nodes', consul: '/v1/operator/raft/configuration' };

const clock = new SharedClock();
const agents: any = {};
const proxies: any = {};
let aws, stack: SandboxStack, current: Synthesized | undefined;

/** Each call says whether the cluster let it through. */
const consumers = new Map<string, () => Promise<boolean>>();
const refused = new Set<string>();

async function callAll(): Promise<void> {
  for (const [name, call] of consumers) if (!(await call())) refused.add(name);
}

const works = (type: string, token: string): Promise<boolean> =>
  agents[type].api('GET', PROBES[type], undefined, token).then(
    () => true,
    () => false,
  );

const tokenIn = (secret: string): string =>
  JSON.parse(aws.secrets.getSecretValue({ SecretId: `prod/${secret}` }).SecretString).secret_id;

async function canLogIn(team: string, AuthMethodName = 'sso'): Promise<boolean> {
  const request = { AuthMethodName, LoginToken: await loginTokenOf(team) };
  const token = await agents.nomad.api('POST', '/v1/acl/login', request, '').catch(() => undefined);
  if (!token) return false;
  return works('nomad', token.SecretID).finally(() =>
    agents.nomad.api('DELETE', `/v1/acl/token/${token.AccessorID}`),
  );
}

async function namesIn(type: string, kind: string): Promise<string[]> {
  const listed = await agents[type].api('GET', `/v1/acl/${kind}`);
  return listed
    .map(({ Name, BindName }) => Name ?? BindName)
    .filter((name) => name !== 'global-management')
    .toSorted();
}

/** `teams` gives the name of each team's policy. */
function manifestOf(teams: Record<string, string>) {
  const each = (declare: (team: string, policy: string) => [string, object]) =>
    Object.fromEntries(Object.entries(teams).map(([team, policy]) => declare(team, policy)));
  const clusterOf = (type: string): any => ({
    type,
    address: proxies[type].address,
    credential: { secret: `prod/${type}/credential` },
    policies: each((_, policy) => [policy, { rules: RULES[type] }]),
    roles: each((team, policy) => [team, { policies: [policy] }]),
    tokens: each((team, policy) => [team, { policies: [policy] }]),
  });
  const authMethods = { sso: jwtMethod(Object.keys(teams).map((team) => bind(team, team))) };
  return {
    name: 'prod',
    clusters: { nomad: { ...clusterOf('nomad'), authMethods }, consul: clusterOf('consul') },
  };
}

const before = () => manifestOf({ shop: 'shop', vendor: 'vendor' });
const after = () => manifestOf({ shop: 'storefront' });

async function deploy(manifest: object, version = TODAY) {
  const next = synthesize({ manifest }, { construct: load(version).Steward });
  await stack.deploy(next, current);
  current = next;
  await aws.secrets.idle();
}

/** As their schedules would. */
async function runFunctions() {
  for (const kind of ['sweep-tokens', 'sync-acl'])
    await stack.functions.get(`steward-prod-${kind}`)!.invoke({});
}

const steward = (manifest: object, ...args: string[]) =>
  cliIn({ 'steward.yaml': manifest }, aws.env)(...args);

beforeAll(async () => {
  let node;
  [agents.nomad, agents.consul, aws, node] = await Promise.all([
    startNomad(),
    startConsul(),
    startAws({ conditions: { clock } }),
    findTool('node24'),
  ]);
  stack = new SandboxStack(aws, node, { clock });
  for (const type of TYPES) {
    aws.secrets.createSecret({ Name: `prod/${type}/credential`, SecretString: agents[type].token });
    proxies[type] = await startProxy(agents[type].address);
    proxies[type].onCall = async ({ method }) => {
      if (method !== 'GET') await callAll();
      return 'pass';
    };
  }
});

async function expectNoneRefused() {
  await callAll();
  expect([...refused]).toEqual([]);
  expect(stack.requests.filter(({ allowed }) => !allowed)).toEqual([]);
}

afterEach(expectNoneRefused);

afterAll(async () => {
  await aws?.stop();
  clock.stop();
  await Promise.all([...Object.values<any>(proxies), ...Object.values<any>(agents)].map((one) => one.stop()));
});

// One story: each test goes on from where the last one left the stack.
test(`release ${LATEST.name} deploys two teams`, async () => {
  await deploy(before(), LATEST);
  for (const team of ['shop', 'vendor']) {
    consumers.set(`${team}'s login`, () => canLogIn(team));
    for (const type of TYPES) {
      const first = tokenIn(`${type}/${team}`);
      consumers.set(`${team}'s first token in ${type}`, () => works(type, first));
      consumers.set(`${team}'s current token in ${type}`, () => works(type, tokenIn(`${type}/${team}`)));
    }
  }
  expect(await canLogIn('stranger')).toBe(false);
});

test('the upgrade refuses no consumer, and leaves all as declared', async () => {
  await deploy(before());
  await runFunctions();
  expect(await steward(before(), 'status', '--all', '--remote')).toMatchObject({ status: 0 });
});

test("R1: one deployment removes a team and renames another's policy", async () => {
  consumers.delete("vendor's login");
  await deploy(after());

  expect(await canLogIn('vendor')).toBe(false);
  expect(await namesIn('nomad', 'binding-rules')).toHaveLength(1);
  await runFunctions();
  for (const type of TYPES) {
    expect(await namesIn(type, 'roles')).toEqual(['shop']);
    expect(await namesIn(type, 'policies')).toEqual(['shop', 'storefront', 'vendor']);
  }
  expect(await steward(after(), 'status', '--all', '--remote')).toMatchObject({ status: 0 });
});

test('R2: a deployment that adopts a login method and fails leaves that login working', async () => {
  const put = (path: string, body: object) => agents.nomad.api('POST', `/v1/acl/${path}`, body);
  const Name = 'legacy';
  const Config = {
    JWTValidationPubKeys: [PUBLIC_KEY],
    SigningAlgs: ['ES256'],
    ClaimMappings: { team: 'team' },
  };
  await put(`policy/${Name}`, { Name, Rules: RULES.nomad });
  await put('auth-method', { Name, Type: 'JWT', TokenLocality: 'local', MaxTokenTTL: '1h', Config });
  await put('binding-rule', {
    AuthMethod: Name,
    Selector: 'value.team == "ops"',
    BindType: 'policy',
    BindName: Name,
  });
  consumers.set('the hand-made login', () => canLogIn('ops', Name));

  const failing = after();
  const { nomad } = failing.clusters;
  nomad.adopt = ['auth-method/legacy'];
  nomad.authMethods.legacy = jwtMethod([bind('ops', Name, 'policy')]);
  nomad.policies.legacy = { rules: RULES.nomad };
  nomad.roles.typo = { policies: ['misspelt'] };
  await expect(deploy(failing)).rejects.toThrow(/^(?!UPDATE_ROLLBACK_FAILED).*misspelt/s);
  const { Config: adopted } = await agents.nomad.api('GET', `/v1/acl/auth-method/${Name}`);
  expect(adopted.BoundAudiences).toEqual(['nomad']);

  await runFunctions();
  expect(await steward(after(), 'status', '--all', '--remote')).toMatchObject({ status: 0 });
});

test('R1: after the grace the old tokens and policies are gone, and what was adopted stays for good', async () => {
  const ending = [...consumers].filter(([name]) => /^vendor|first token/.test(name));
  for (const [name] of ending) consumers.delete(name);
  clock.skip(2 * HOUR);
  await runFunctions();
  for (const [name, call] of ending) expect(await call(), name).toBe(false);

  clock.skip(DAY);
  await stack.functions.get('steward-prod-sync-acl')!.invoke({});
  expect(await namesIn('nomad', 'policies')).toEqual(['legacy', 'storefront']);
  expect(await namesIn('consul', 'policies')).toEqual(['storefront']);
});
