// STEWARD_VERDICTS sets how many verdicts each test compares, and STEWARD_SEED which.
import { existsSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import pMap from 'p-map';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { byName, type Estate, type Grants } from '../../lib/access/estate.ts';
import { workloadsOf } from '../../lib/access/holders.ts';
import type { Holding } from '../../lib/access/sources.ts';
import { judge } from '../../lib/access/verdict.ts';
import { groupBy } from '../../lib/core/group-by.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import {
  HOME,
  jobIn,
  MOUNTS,
  NAMESPACES,
  nomadCalls,
  variableCalls,
  VARIABLES,
  type Call,
} from './nomad-calls.ts';
import { PREFIXES, rulesOf } from './policies.ts';

const VERDICTS = Number(process.env.STEWARD_VERDICTS ?? 1200);
const seed = Number(process.env.STEWARD_SEED ?? 1);
const timeout = 120_000 + 100 * VERDICTS;

type Asked = Pick<Call, 'type' | 'verb' | 'name'>;

/** Counts verdicts, and keeps those in which the server and the evaluator differ. */
function comparison() {
  const seen = new Map<string, number>();
  const differences: string[] = [];
  return {
    add(this: void, estate: Estate, holdings: Holding[], { type, verb, name }: Asked, isAllowed: boolean) {
      const { answer } = judge(estate, { type, verbs: [verb], name })(holdings);
      const real = isAllowed ? 'yes' : 'no';
      seen.set(`${type} ${real}`, (seen.get(`${type} ${real}`) ?? 0) + 1);
      if (answer !== real)
        differences.push(JSON.stringify({ type, verb, name, real, policies: [...estate.policies.values()] }));
    },
    expectAgreement(this: void, types: string[]) {
      if (process.env.STEWARD_VERDICTS)
        console.log(
          [...seen.values()].reduce((a, b) => a + b),
          [...seen].toSorted().join('; '),
        );
      expect(differences.slice(0, 3), `${differences.length} differ`).toEqual([]);
      expect([...seen.keys()].toSorted()).toEqual(
        types.flatMap((type) => [`${type} no`, `${type} yes`]).toSorted(),
      );
    },
  };
}

const estateOf = (
  product: Estate['product'],
  policies: { name: string }[],
  rest: Partial<Estate> = {},
): Estate => ({
  product,
  server: {},
  policies: byName(product, policies),
  roles: new Map(),
  bindings: [],
  anonymous: {},
  ...rest,
});

describe('X1: Nomad', () => {
  const api = (nomad: Nomad, method: string, path: string, body?: object, token?: string): Promise<any> =>
    nomad.api(method, `/v1/${path}`, body, token);

  const isAllowed = (nomad: Nomad, { request: [method, path, body], shows }: Call, token: string) =>
    api(nomad, method, path, body, token).then(
      (reply) => shows?.(reply) ?? true,
      ({ message }) => !/Permission denied/.test(message),
    );

  async function startWithJob() {
    const nomad = await startNomad({ clients: 1 });
    onTestFinished(nomad.stop);
    for (const Name of [...NAMESPACES, MOUNTS]) await api(nomad, 'POST', 'namespace', { Name });
    const places = NAMESPACES.flatMap((namespace) =>
      VARIABLES.map((path) => `var/${path}?namespace=${namespace}`),
    );
    await pMap(places, (place) => api(nomad, 'PUT', place, { Items: { a: 'b' } }), { concurrency: 8 });
    await api(nomad, 'POST', 'jobs', {
      Job: jobIn(HOME, { Update: { MinHealthyTime: 1e6, HealthCheck: 'task_states' } }),
    });
    return vi.waitFor(
      async () => {
        const [{ ID, DeploymentID }] = await api(nomad, 'GET', `job/web/allocations?namespace=${HOME}`);
        const deployment = await api(nomad, 'GET', `job/web/deployment?namespace=${HOME}`);
        const file = `${nomad.clients[0]!.dataDir}/alloc/${ID}/t/secrets/nomad_token`;
        expect([deployment.Status, existsSync(file)]).toEqual(['successful', true]);
        return {
          nomad,
          calls: nomadCalls(ID, DeploymentID ?? deployment.ID),
          identity: readFileSync(file, 'utf8'),
        };
      },
      { timeout: 60_000, interval: 200 },
    );
  }

  it('lets tokens and tasks make just the calls that the evaluator says', { timeout }, async () => {
    const { nomad, calls, identity } = await startWithJob();
    const { add, expectAgreement } = comparison();
    const server = { version: (await api(nomad, 'GET', 'agent/members')).Members[0].Tags.build };
    const mounting = { name: 'mounting', rules: `namespace "${MOUNTS}" { capabilities = ["submit-job"] }` };
    const put = ({ name, rules, jobAcl }: any) =>
      api(nomad, 'POST', `acl/policy/${name}`, { Name: name, Rules: rules, JobACL: jobAcl });
    await put(mounting);

    // A call that all may make, or none, would agree with the evaluator only by chance.
    const nobody = await api(nomad, 'POST', 'acl/token', { Type: 'client', Policies: ['mounting'] });
    const byVerb = [...groupBy(calls, ({ type, verb }) => `${type} ${verb}`).values()];
    for (const [call] of byVerb) {
      const outcomes = [
        await isAllowed(nomad, call, nomad.token),
        await isAllowed(nomad, call, nobody.SecretID),
      ];
      expect.soft(outcomes, `${call.type} ${call.verb}`).toEqual([true, false]);
    }

    const variables = calls.filter(({ type }) => type === 'variable');
    const jobAcl = fc.constantFrom<object[]>(
      {},
      { jobId: 'web' },
      { jobId: 'web', group: 'g', task: 't' },
      { jobId: 'z' },
    );
    const round = fc.record({
      rules: fc.array(rulesOf('nomad'), { minLength: 1, maxLength: 4 }),
      attachments: fc.array(jobAcl, { minLength: 4, maxLength: 4 }),
      ofToken: fc.tuple(...byVerb.map((alike) => fc.constantFrom(...alike))),
      ofVariables: fc.subarray(variables, { minLength: 20, maxLength: 20 }),
      ofTask: fc.subarray(variableCalls(HOME), { minLength: 12, maxLength: 12 }),
    });
    const rounds = fc.sample(fc.noBias(round), { seed, numRuns: Math.ceil(VERDICTS / (byVerb.length + 32)) });
    for (const [index, { rules, attachments, ofToken, ofVariables, ofTask }] of rounds.entries()) {
      const policies = rules.map((text, at) => ({
        name: `p${index}-${at}`,
        rules: text,
        jobAcl: { namespace: HOME, ...attachments[at] },
      }));
      await Promise.all(policies.map(put));
      const names = policies.map(({ name }) => name);
      const role = { name: `r${index}`, policies: ['mounting', ...names.slice(1)] };
      const { ID } = await api(nomad, 'POST', 'acl/role', {
        Name: role.name,
        Policies: role.policies.map((Name) => ({ Name })),
      });
      const token = await api(nomad, 'POST', 'acl/token', {
        Type: 'client',
        Policies: [names[0]],
        Roles: [{ ID }],
      });

      const estate = estateOf('nomad', [mounting, ...policies], { server, roles: byName('nomad', [role]) });
      const task = workloadsOf([estate], [`${HOME}\0nomad/jobs/web/g/t`]).find(({ name }) =>
        name.startsWith('task web/'),
      )!;
      const compare = (asked: Call[], secret: string, holdings: Holding[]) =>
        pMap(asked, async (call) => add(estate, holdings, call, await isAllowed(nomad, call, secret)), {
          concurrency: 4,
        });
      await compare([...ofToken, ...ofVariables], token.SecretID, [
        { grants: { policies: [names[0]!], roles: [role.name] } },
      ]);
      await compare(ofTask, identity, task.holdingsIn(estate));
      await Promise.all(names.map((name) => api(nomad, 'DELETE', `acl/policy/${name}`)));
    }
    expectAgreement([
      'namespace',
      'variable',
      'node_pool',
      'host_volume',
      'agent',
      'node',
      'operator',
      'plugin',
    ]);
  });
});

describe.each(['deny', 'allow'])('X1: Consul, with the default policy %s', (defaultPolicy) => {
  const SINGLE = ['acl', 'keyring', 'operator'];
  const NAMED = ['agent', 'event', 'intention', 'key', 'node', 'query', 'service', 'session'];
  const questions = [
    ...SINGLE.map((type) => ({ type, name: '' })),
    ...NAMED.flatMap((type) => [...PREFIXES, 'abz', 'z'].map((name) => ({ type, name }))),
  ].flatMap((one) =>
    ['read', 'write', ...(one.type === 'key' ? ['list'] : [])].map((verb) => ({ ...one, verb })),
  );

  it('allows a token just what the evaluator says', { timeout }, async () => {
    const consul = await startConsul({ config: `acl { default_policy = "${defaultPolicy}" }` });
    onTestFinished(consul.stop);
    const api = (method: string, path: string, body?: unknown, token?: string): Promise<any> =>
      consul.api(method, `/v1/${path}`, body, token);
    const { add, expectAgreement } = comparison();
    const datacenters = fc.constantFrom([], [], [], ['dc1', 'dc2'], ['dc2']);
    const round = fc.record({
      scoped: fc.array(fc.record({ rules: rulesOf('consul'), datacenters }), { minLength: 1, maxLength: 4 }),
      identities: fc.array(fc.record({ serviceName: fc.constantFrom('a', 'ab'), datacenters }), {
        maxLength: 1,
      }),
    });
    const rounds = fc.sample(fc.noBias(round), {
      seed,
      numRuns: Math.max(25, Math.ceil(VERDICTS / questions.length)),
    });
    for (const [index, { scoped, identities }] of rounds.entries()) {
      const policies = scoped.map((policy, at) => ({ name: `p${index}-${at}`, ...policy }));
      for (const { name, ...policy } of policies) await api('PUT', 'acl/policy', { Name: name, ...policy });
      const [own, ...others] = policies.map(({ name }) => name);
      const role = { name: `r${index}`, policies: others, serviceIdentities: identities };
      await api('PUT', 'acl/role', { ...role, policies: others.map((Name) => ({ Name })) });
      const { SecretID } = await api('PUT', 'acl/token', {
        Policies: [{ Name: own }],
        Roles: [{ Name: role.name }],
      });

      const server = { datacenter: 'dc1', allowsByDefault: defaultPolicy === 'allow' };
      const estate = estateOf('consul', policies, { server, roles: byName('consul', [role]) });
      const grants: Grants = { policies: [own!], roles: [role.name] };
      const compare = (asked: Asked, isAllowed: boolean) => add(estate, [{ grants }], asked, isAllowed);
      // Consul's own verdicts, of which it gives 64 at a time.
      for (let from = 0; from < questions.length; from += 64) {
        const asked = questions.slice(from, from + 64);
        const body = asked.map(({ type, name, verb }) => ({ Resource: type, Segment: name, Access: verb }));
        const replies = await api('POST', 'internal/acl/authorize', body, SecretID);
        for (const [at, question] of asked.entries()) compare(question, replies[at].Allow);
      }
      for (const [verb, method] of [
        ['write', 'PUT'],
        ['read', 'GET'],
      ] as const) {
        const reply = await api(method, 'kv/ab', undefined, SecretID).catch(({ message }) => message);
        compare({ type: 'key', verb, name: 'ab' }, !/: 403 /.test(String(reply)));
      }
    }
    expectAgreement([...SINGLE, ...NAMED]);
  });
});
