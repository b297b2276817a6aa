import fc from 'fast-check';
import { expect, it } from 'vitest';
import { TEMPLATES } from '../../../lib/access/policies/consul.ts';
import { LANGUAGES } from '../../../lib/access/policies/languages.ts';
import { implicitRules } from '../../../lib/access/policies/nomad.ts';
import { closest, matches, type Rule } from '../../../lib/access/policies/rule.ts';
import { distinct, groupBy } from '../../../lib/core/group-by.ts';
import { memoize } from '../../../lib/core/memoize.ts';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { manifestSchema } from '../../../lib/manifest/schema.ts';
import {
  asHcl,
  BLOCKS,
  blocksOf,
  GLOBS,
  PATHS,
  PREFIXES,
  withoutRepeats,
  type Block,
} from '../../access/policies.ts';
import { jwtMethod } from '../../acl/declarations.ts';

type Product = keyof typeof BLOCKS;
const EDITS = 1000;
const [POLICIES, ROLES, TEAMS] = [
  ['p', 'q', 'r'],
  ['x', 'y'],
  ['a', 'b', 'c'],
];

/** One name for each set of these globs that some short name matches. It shares no code with the product's search. */
function namesFor(globs: string[], letters: string[]) {
  let names = letters;
  for (let length = 1; length < 5; length++)
    names = [...letters, ...names.flatMap((name) => letters.map((one) => name + one))];
  const tests = globs.map((glob) => new RegExp(`^${glob.replaceAll('*', '.*')}$`));
  return distinct(names, (name) => tests.map((test) => test.test(name)));
}

const GLOBBED = namesFor(GLOBS, ['a', 'b', 'z']);
const VARIABLES = [...namesFor(PATHS, ['a', 'b', '/', 'nomad/jobs/', 'web']), 'nomad/jobs', 'nomad/jobs/z'];
const PREFIXED = [...PREFIXES, 'ab-sidecar-proxy'].flatMap((name) => [name, `${name}z`]);

function namesOf(product: Product, type: string) {
  if (!LANGUAGES[product].types.get(type)!.hasNames) return [''];
  if (product === 'consul') return PREFIXED;
  return type === 'variable'
    ? GLOBBED.flatMap((name) => VARIABLES.map((path) => `${name}\0${path}`))
    : GLOBBED;
}

function partsOf(product: Product) {
  const isNomad = product === 'nomad';
  const policies = fc.subarray(POLICIES, { minLength: 1 });
  const datacenters = fc.constantFrom([], [], ['dc1'], ['dc1', 'dc2']);
  const identities = fc.array(fc.record({ serviceName: fc.constantFrom('a', 'ab'), datacenters }), {
    maxLength: 1,
  });
  const grants = { policies, ...(!isNomad && { serviceIdentities: identities }) };
  const holder = fc.record({ ...grants, roles: fc.subarray(ROLES) });
  const rule = fc.record({
    selector: fc.constantFrom('', ...TEAMS.map((team) => `${team} in list.teams`)),
    binds: fc.constantFrom(
      ...ROLES.map((name) => ['role', name]),
      ...POLICIES.map((name) => ['policy', name]),
    ),
  });
  const attachments = [undefined, undefined, { namespace: 'ab' }, { namespace: 'ab', jobId: 'web' }];
  const reach: fc.Arbitrary<object> = isNomad
    ? fc.record({ jobAcl: fc.constantFrom(...attachments) })
    : fc.record({ datacenters });
  return {
    ...Object.fromEntries(POLICIES.map((name) => [`rules ${name}`, blocksOf(product, 4)])),
    ...Object.fromEntries(POLICIES.map((name) => [`reach ${name}`, reach])),
    ...Object.fromEntries(ROLES.map((name) => [`role ${name}`, fc.record(grants)])),
    token: holder,
    anonymous: isNomad ? blocksOf(product, 2) : holder,
    ...Object.fromEntries([0, 1, 2].map((index) => [`rule ${index}`, fc.option(rule, { freq: 4 })])),
  } as Record<string, fc.Arbitrary<any>>;
}

/** A cluster, and the same after one of its parts is replaced, or one block of a policy is added, changed or removed. */
function editsOf(product: Product) {
  const parts = partsOf(product);
  const replacing = Object.entries(parts).map(([key, part]) =>
    part.map((value) => (was: any) => ({ ...was, [key]: value })),
  );
  const splicing = fc
    .tuple(fc.constantFrom(...POLICIES), fc.nat(3), fc.nat(1), fc.array(BLOCKS[product], { maxLength: 1 }))
    .map(([name, at, removed, added]) => (was: any) => {
      const blocks: Block[] = was[`rules ${name}`];
      return {
        ...was,
        [`rules ${name}`]: withoutRepeats(blocks.toSpliced(at % blocks.length, removed, ...added)),
      };
    });
  return fc
    .tuple(fc.record(parts), fc.oneof(splicing, fc.oneof(...replacing)))
    .map(([was, edit]) => [was, edit(was)]);
}

function clusterOf(product: Product, parts: any) {
  const rules = [0, 1, 2].flatMap((index) => parts[`rule ${index}`] ?? []);
  const bindingRules = distinct(
    rules.map(({ selector, binds: [bindType, bindName] }) => ({ selector, bindType, bindName })),
  );
  const { config } = jwtMethod();
  const policies = POLICIES.map((name) => [
    name,
    { rules: asHcl(parts[`rules ${name}`]), ...parts[`reach ${name}`] },
  ]);
  const isNomad = product === 'nomad';
  return {
    type: product,
    policies: Object.fromEntries([
      ...policies,
      ...(isNomad ? [['anonymous', { rules: asHcl(parts.anonymous) }]] : []),
    ]),
    roles: Object.fromEntries(ROLES.map((name) => [name, parts[`role ${name}`]])),
    tokens: { ci: parts.token },
    authMethods: {
      sso: {
        type: isNomad ? 'JWT' : 'jwt',
        maxTokenTtl: '1h',
        config: { jwtValidationPubKeys: config.jwtValidationPubKeys },
        bindingRules,
      },
    },
    ...(!isNomad && { anonymousToken: parts.anonymous }),
  };
}

const parse = memoize(([product, text]: [Product, string]) => LANGUAGES[product].parse(text).rules, String);

/** The rules of everyone whom a cluster may have: each set of teams, each job, and each token of a role or a policy. */
function everyoneIn(cluster: any, oldToken: object): Rule[][] {
  function rulesOf({ policies = [], roles = [], serviceIdentities = [] }: any, datacenter: string): Rule[] {
    const isHere = ({ datacenters = [] }: any) =>
      datacenters.length === 0 || datacenters.includes(datacenter);
    return [
      ...policies
        .map((name) => cluster.policies[name])
        .filter(isHere)
        .flatMap(({ rules }) => parse([cluster.type, rules])),
      ...roles.flatMap((name) => rulesOf(cluster.roles[name], datacenter)),
      ...serviceIdentities
        .filter(isHere)
        .flatMap(({ serviceName }) => TEMPLATES.get('builtin/service')!(serviceName)),
    ];
  }
  const logins = [0, 1, 2, 3, 4, 5, 6, 7].map((set) => {
    const teams = TEAMS.filter((_, index) => set & (1 << index));
    const matched = cluster.authMethods.sso.bindingRules.filter(
      ({ selector }) => !selector || teams.includes(selector[0]),
    );
    const bound = (type: string) =>
      matched.filter(({ bindType }) => bindType === type).map(({ bindName }) => bindName);
    return { roles: bound('role'), policies: bound('policy') };
  });
  const holders = [
    oldToken,
    cluster.tokens.ci,
    cluster.anonymousToken ?? { policies: ['anonymous'] },
    ...logins,
    ...ROLES.map((name) => ({ roles: [name] })),
    ...POLICIES.map((name) => ({ policies: [name] })),
  ];
  if (cluster.type === 'consul')
    return ['dc1', 'dc2', 'dc3'].flatMap((dc) => holders.map((one) => rulesOf(one, dc)));
  const jobs = ['web', 'z'].map((jobId) => {
    const isAttached = ({ jobAcl }: any) => jobAcl && (jobAcl.jobId ?? jobId) === jobId;
    const policies = POLICIES.filter((name) => isAttached(cluster.policies[name]));
    return [...implicitRules({ namespace: 'ab', jobId }), ...rulesOf({ policies }, '')];
  });
  return [...holders.map((one) => rulesOf(one, '')), ...jobs];
}

function gainsAnyCall(product: Product, before: Rule[], after: Rule[]) {
  const [was, is] = [before, after].map((rules) => groupBy(rules, ({ type }) => type));
  return [...LANGUAGES[product].types].some(([type, ruleType]) => {
    const [old = [], next = []] = [was!.get(type), is!.get(type)];
    if (JSON.stringify(old) === JSON.stringify(next)) return false;
    return namesOf(product, type).some((name) => {
      const allowed = (rules: Rule[]) =>
        ruleType.allowedBy(closest(rules.filter(({ pattern }) => matches(pattern, name))), {});
      return allowed(next).some((verb) => !allowed(old).includes(verb));
    });
  });
}

it.each(['nomad', 'consul'] as const)(
  'X2: on %s, an edit is marked if some call becomes allowed, and seldom otherwise',
  (product) => {
    const edits = fc
      .sample(fc.noBias(editsOf(product)), {
        seed: Number(process.env.STEWARD_SEED ?? 1),
        numRuns: 1.5 * EDITS,
      })
      .map((parts) => parts.map((one) => clusterOf(product, one)))
      .filter(([was, is]) => JSON.stringify(was) !== JSON.stringify(is))
      .slice(0, EDITS);
    const outcomes = edits.map(([was, is]) => {
      const [base, manifest] = [was, is].map((apps) =>
        manifestSchema.parse({ name: 'prod', clusters: { apps } }),
      );
      const { changes, tokens } = diffManifests(base!, manifest!, true);
      const gains = [...changes, ...tokens].flatMap(({ fields }) =>
        fields.flatMap((field) => (field.widens ? field.gains! : [])),
      );
      const [before, after] = [was, is].map((cluster) => everyoneIn(cluster, was!.tokens.ci));
      const widens = before!.some((rules, index) => gainsAnyCall(product, rules, after![index]!));
      // A plan knows the cluster's tokens, and has no such doubt.
      return {
        was,
        is,
        gains,
        widens,
        isMarkedInPlan: gains.some((gain) => !gain.includes('outside the manifest')),
      };
    });
    const marked = outcomes.filter(({ isMarkedInPlan }) => isMarkedInPlan);
    const needless = marked.filter(({ widens }) => !widens);
    const doubted = outcomes.filter(({ gains, isMarkedInPlan }) => gains.length > 0 && !isMarkedInPlan);
    if (process.env.STEWARD_SEED)
      console.log({ marked: marked.length, needless: needless.length, doubted: doubted.length });

    expect(outcomes).toHaveLength(EDITS);
    expect(outcomes.find(({ widens, isMarkedInPlan }) => widens && !isMarkedInPlan)).toBeUndefined();
    expect(needless[0]).toBeUndefined();
    expect(Math.min(marked.length, EDITS - marked.length)).toBeGreaterThan(EDITS / 5);
  },
);
