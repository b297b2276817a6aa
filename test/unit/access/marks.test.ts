import { describe, expect, it } from 'vitest';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { misspeltNamespaceWarnings } from '../../../lib/manifest/policy-namespaces.ts';
import { bind, jwtMethod, READ, WRITE } from '../../acl/declarations.ts';

const load = (keys: object) =>
  loadManifest({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } }).manifest;

function marks(before: object, after: object) {
  const { changes, tokens } = diffManifests(load(before), load({ ...before, ...after }), true);
  return [...changes, ...tokens].flatMap(({ kind, name, fields }) =>
    fields.flatMap(({ field, widens, gains = [''] }) =>
      widens ? gains.map((gain) => `${kind} ${name}, ${field}: ${gain}`) : [],
    ),
  );
}

const policies = (all: Record<string, unknown>) => ({
  policies: Object.fromEntries(Object.entries(all).map(([name, rules]) => [name, { rules }])),
});
const namespace = (name: string, ...capabilities: string[]) =>
  `namespace "${name}" { capabilities = ${JSON.stringify(capabilities)} }\n`;
const paths = (all: Record<string, string[]>) => {
  const blocks = Object.entries(all).map(
    ([path, words]) => `path "${path}" { capabilities = ${JSON.stringify(words)} }`,
  );
  return `namespace "shop" { variables { ${blocks.join(' ')} } }`;
};
const key = (prefix: string, level: string) => `key_prefix "${prefix}" { policy = "${level}" }\n`;

describe("X2: an edit of a policy's rules", () => {
  it.each([
    [
      'nomad',
      paths({ db: ['write'] }),
      paths({ db: ['write', 'read'] }),
      'read on variable db in namespace shop',
    ],
    [
      'nomad',
      paths({ 'db/*': ['list'], '*': ['read'] }),
      paths({ '*': ['read'] }),
      'read on variable db/* in namespace shop',
    ],
    [
      'nomad',
      namespace('*', 'read-job') + paths({ a: [] }),
      namespace('*', 'read-job'),
      'read-job in namespace shop',
    ],
    ['nomad', 'plugin { policy = "write" }', 'plugin { policy = "read" }', 'read on plugin'],
    ['nomad', namespace('a', 'submit-job'), namespace('a', 'plan-job', 'purge-job'), undefined],
    ['nomad', WRITE, '{ "namespace": { "default": { "policy": "read" } } }', undefined],
    [
      'consul',
      'operator = "write"\noperator = "read"',
      'operator = "read"\noperator = "write"',
      'write on operator, mesh and peering',
    ],
    [
      'consul',
      'key "a" { policy = "write" policy = "read" }',
      'key "a" { policy = "read" policy = "write" }',
      'write on key a',
    ],
    ['consul', key('', 'write') + key('a/', 'read'), key('', 'write'), 'write on key a/*'],
    ['consul', 'operator = "write"\nmesh = "read"', 'operator = "write"', 'write on mesh'],
    ['consul', key('', 'write'), key('', 'write') + key('a/', 'write'), undefined],
    ['consul', key('a', 'read'), `# Reads\n${key('a', 'read')}${key('a/b', 'deny')}`, undefined],
  ])('on %s, from %j to %j, gives %s', (type, before, after, gain) => {
    const keys = { type, tokens: { ci: { policies: 'p' } }, ...policies({ p: before }) };
    expect(marks(keys, policies({ p: after }))).toEqual(
      gain ? [`policy p, rules: token ci gains ${gain}`] : [],
    );
  });

  it('names all whom it reaches, and not the token that had the right already', () => {
    const keys = (rules: string) => ({
      policies: {
        deploy: { rules, jobAcl: { jobId: 'cd' } },
        all: { rules: namespace('payments', 'submit-job') },
      },
      roles: { engineers: { policies: 'deploy' } },
      authMethods: { sso: jwtMethod([bind('web', 'engineers')]) },
      tokens: { ci: { roles: 'engineers' }, root: { policies: ['deploy', 'all'] } },
    });
    expect(marks(keys(READ), keys(READ + namespace('payments', 'submit-job')))).toEqual([
      'policy deploy, rules: role engineers, a login to sso (value.team == "web"), token ci and job cd in namespace default gain submit-job in namespace payments',
    ]);
  });

  it.each([
    ['a rule that Steward does not know', READ, `${READ} gateway "a" { policy = "route" }`],
    [
      'a capability that it does not know',
      namespace('a', 'read-job'),
      namespace('a', 'read-job', 'teleport'),
    ],
    ['rules from another secret', { secret: 'a' }, { secret: 'b' }],
    [
      'globs that overlap without end',
      '',
      'abcdefghijklmnopqrstuvwx'.replaceAll(/./g, (one) => namespace(`*${one}*`, 'read-job')),
    ],
  ])('cannot be judged with %s', (_what, before, after) => {
    expect(marks(policies({ p: before }), policies({ p: after }))).toEqual([
      expect.stringContaining('rules: Steward cannot judge'),
    ]);
  });
});

describe('X2: a policy that only denies', () => {
  const both = policies({ all: namespace('*', 'submit-job'), fence: namespace('payments', 'deny') });
  const gain = 'gains submit-job in namespace payments';

  it('is marked where a token or a role drops it', () => {
    const holding = (...held: string[]) => ({
      roles: { dev: { policies: held } },
      tokens: { ci: { policies: held } },
    });
    expect(marks({ ...both, ...holding('all', 'fence') }, holding('all'))).toEqual([
      `role dev, policies: role dev ${gain}`,
      `token ci, policies: token ci ${gain}`,
    ]);
    expect(marks({ ...both, ...holding('all') }, holding('all', 'fence'))).toEqual([]);
  });

  it('is marked where the rule that binds it goes', () => {
    const binding = (...rules: object[]) => ({ authMethods: { sso: jwtMethod(rules) } });
    const staff = { ...bind('', 'all', 'policy'), selector: 'value.user != ""' };
    expect(marks({ ...both, ...binding(staff, bind('guests', 'fence', 'policy')) }, binding(staff))).toEqual([
      expect.stringMatching(new RegExp(`^binding rule sso -> policy fence, .*guests.*value.user.* ${gain}$`)),
    ]);
  });

  it('is marked where it is emptied, since a diff does not know who holds it', () => {
    expect(marks(policies({ fence: namespace('a', 'deny') }), policies({ fence: '' }))).toEqual([
      expect.stringContaining('a token outside the manifest may gain: a denial of policy fence goes'),
    ]);
  });
});

it.each([
  ['a in list.g', 'b in list.g', true],
  ['a in list.g', 'a in list.g or b in list.g', true],
  ['a in list.g and value.team == x', 'a in list.g', true],
  ['a in list.g', '', true],
  // If the first comparison cannot be evaluated, the rule has never matched.
  ['value.team == x or a in list.g', 'a in list.g', true],
  ['a in list.g or b in list.g', 'b in list.g', false],
  ['a in list.g', 'value.team == x and (a in list.g)', false],
  ['', 'a in list.g', false],
])('X2: a selector that goes from %j to %j is marked: %s', (before, after, isMarked) => {
  const keys = (selector: string) => ({
    ...policies({ p: READ }),
    authMethods: {
      sso: jwtMethod([{ selector, bindType: 'policy', bindName: 'p' }], {
        listClaimMappings: { groups: 'g' },
      }),
    },
  });
  expect(marks(keys(before), keys(after)).length > 0).toBe(isMarked);
});

it('X2: marks a new role that a bind name from a claim can come to', () => {
  const keys = {
    ...policies({ p: namespace('a', 'alloc-exec') }),
    authMethods: { sso: jwtMethod([bind('a', 'team-${value.team}')]) },
  };
  const roles = { 'team-web': { policies: 'p' }, admins: { policies: 'p' } };
  expect(marks(keys, { roles }).filter((mark) => !mark.includes('cannot judge'))).toEqual([
    expect.stringMatching(
      /^role team-web, policies: a login .* is team-web\) gains alloc-exec in namespace a$/,
    ),
  ]);
});

it('X2: says in which datacenters, and nothing of a token whose policy is renamed', () => {
  const keys = (name: string, datacenters: string[]) => ({
    type: 'consul',
    policies: { [name]: { rules: key('a/', 'read'), datacenters } },
    tokens: { ci: { policies: name } },
  });
  expect(marks(keys('p', ['dc1']), keys('p', ['dc1', 'dc2']))).toEqual([
    'policy p, datacenters: token ci gains read on key a/* in dc2',
  ]);
  expect(marks(keys('p', ['dc1']), keys('p', []))).toEqual([
    'policy p, datacenters: token ci gains read on key a/* outside dc1',
  ]);
  expect(marks(keys('p', []), keys('q', []))).toEqual([]);
});

it.each([
  [{ config: { clockSkewLeeway: '8760h' } }, true],
  [{ config: { boundAudiences: ['nomad', 'vault'] } }, true],
  [{ config: { boundAudiences: [] } }, true],
  [{ config: { signingAlgs: ['RS256'] } }, true],
  [{ config: { claimMappings: { group: 'team' } } }, true],
  [{ maxTokenTtl: '2h' }, true],
  [{ tokenLocality: 'global' }, true],
  [{ maxTokenTtl: '10m', tokenNameFormat: 'sso', default: true }, false],
  [{ config: { boundIssuer: 'https://idp.invalid', verboseLogging: true } }, false],
])('X2: an auth method that gets %j is marked: %s', (edit: any, isMarked) => {
  const edited = {
    ...edit,
    ...jwtMethod([], edit.config),
    ...(edit.maxTokenTtl && { maxTokenTtl: edit.maxTokenTtl }),
  };
  expect(marks({ authMethods: { sso: jwtMethod([]) } }, { authMethods: { sso: edited } }).length > 0).toBe(
    isMarked,
  );
});

it('X2: marks another endpoint that is to vouch for logins', () => {
  const keys = (config: object) => ({
    type: 'consul',
    authMethods: {
      aws: { type: 'aws-iam', config: { boundIamPrincipalArns: 'arn:aws:iam::1:role/a', ...config } },
    },
  });
  expect(marks(keys({}), keys({ stsEndpoint: 'https://sts.invalid', maxRetries: 2 }))).toEqual([
    expect.stringMatching(/config.stsEndpoint: Steward cannot judge/),
  ]);
});

it("X2: marks a driver that a namespace's jobs may now use", () => {
  const keys = (disabledTaskDrivers: string[]) => ({
    namespaces: { a: { capabilities: { disabledTaskDrivers } } },
  });
  expect(marks(keys(['raw_exec', 'java']), keys(['java']))).toEqual([
    expect.stringMatching(/its jobs may use raw_exec$/),
  ]);
  expect(marks(keys(['java']), keys(['raw_exec', 'java']))).toEqual([]);
});

describe('a secret that is copied into a variable', () => {
  const copying = (source: object, credential: object = { secret: 'root' }) => ({
    credential,
    variables: { 'nomad/jobs': { items: { region: 'eu', key: source } } },
  });

  it('X2: is marked, with who can read it there', () => {
    expect(marks({ credential: { secret: 'root' } }, copying({ secret: 'db' }))).toEqual([
      'variable nomad/jobs, items.key: every job in namespace default and whoever may read this variable gain a value of the secret db',
    ]);
  });

  it("is refused if it holds Steward's credential, and taken if that is in another field", () => {
    const arn = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:root-AbCdEf';
    for (const secret of ['root', arn])
      expect(() => load(copying({ secret, field: 'secret_id' }))).toThrow(
        /items.key would copy the credential of apps/,
      );
    expect(() =>
      load(copying({ secret: 'shared', field: 'a' }, { secret: 'shared', field: 'b' })),
    ).not.toThrow();
  });
});

it('warns offline of a namespace that is spelt like a declared one', () => {
  const rules = ['paymnets', 'payments', 'pay*', 'elsewhere']
    .map((name) => namespace(name, 'read-job'))
    .join('');
  expect(
    misspeltNamespaceWarnings(load({ namespaces: { payments: {} }, ...policies({ p: rules }) }).clusters[0]!),
  ).toEqual([
    'apps: policy p names the namespace "paymnets", which is not declared. Did you mean "payments"?',
  ]);
});
