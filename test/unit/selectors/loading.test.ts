import { describe, expect, it } from 'vitest';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { jwtMethod } from '../../acl/declarations.ts';

const claims = { claimMappings: { team: 'team' }, listClaimMappings: { teams: 'teams' } };
const load = (type: string, sso: object, keys = {}, options = {}) =>
  loadManifest({ name: 'prod', clusters: { apps: { type, authMethods: { sso }, ...keys } } }, {}, options);
const ruleWith = (selector: string) => [{ selector, bindType: 'role', bindName: 'dev' }];

const CONFIGS = {
  jwt: { jwksUrl: 'https://idp.invalid', ...claims },
  kubernetes: { host: 'https://k8s.invalid', serviceAccountJwt: 'a.b.c' },
  'aws-iam': { boundIamPrincipalArns: ['arn:aws:iam::123456789012:role/web'] },
};
const loadSelector = (type: string, selector: string) =>
  type === 'nomad'
    ? load('nomad', jwtMethod(ruleWith(selector), claims))
    : load('consul', { type, config: CONFIGS[type], bindingRules: ruleWith(selector) });

it.each([
  ['nomad', 'guests not in list.team', /column 15: list.team is not in `config.listClaimMappings`/],
  ['nomad', 'value.taem != guests', /column 1: value.taem .* Did you mean value.team\?/],
  ['nomad', 'value.teams != guests', /Did you mean list.teams\?/],
  ['nomad', 'ops in list.teams or on-call in list.teams', /column 24: a bare word cannot hold "-"/],
  ['nomad', '"😀" in list.teams or\n  "😀" in lists.teams', /its line 2, column 10: a login has no field/],
  ['nomad', 'groups not in list', /column 1: list.groups is not in/],
  ['nomad', '"/guests" not in list.teams', /column 1: Nomad drops the first \/ .* `\/guests`/],
  ['nomad', 'value.team not in list.teams', /column 1: value.team is taken as text/],
  ['nomad', 'any list.teams as t { value.team != t }', /column 37: t is taken as text/],
  ['nomad', 'list.teams == ops', /column 1: list.teams is a list, which `==` cannot test/],
  ['nomad', 'any value.team as t { t == a }', /column 5: value.team has no items/],
  ['nomad', 'any list.teams as t, t { t == a }', /uses the name t twice/],
  ['nomad', 'any list.teams as t { t == a } or ops in list.teams', /column 32: .* in parentheses/],
  ['nomad', 'value.team matches "^(?!guests)"', /column 20: this is no regular expression of RE2/],
  ['nomad', String.raw`value.team matches "a\.b"`, /column 22: \\\. is no escape/],
  ['nomad', "value.team == 'ops'", /column 15: text takes "straight double quotes"/],
  ['nomad', 'value.team == "ops', /column 15: this quote is never closed/],
  ['nomad', 'value.team = "ops"', /column 12: expected ==/],
  ['nomad', '(ops in list.teams', /column 19: expected `and`, `or` or "\)"/],
  ['nomad', 'ops in list.teams AND web in list.teams', /column 19: expected `and`/],
  ['nomad', 'not in list.teams', /column 1: this operator has nothing before it/],
  ['nomad', ' ', /column 2: expected a comparison/],
  ['jwt', 'guests not in list.team', /column 15: list.team is not in/],
  ['jwt', 'any list.teams as t { t == a }', /column 1: Consul has no `any`/],
  ['jwt', 'value.team is empty', /which `is empty` cannot test/],
  ['kubernetes', 'serviceaccount.nmae != default', /Did you mean "serviceaccount.name"\?/],
  ['aws-iam', 'entity_tags.team != guests', /Set `config.enableIamEntityDetails`/],
])('refuses on %s: %s', (type, selector, message) => {
  expect(() => loadSelector(type, selector)).toThrow(/sso\.bindingRules\[0\]\.selector at /);
  expect(() => loadSelector(type, selector)).toThrow(message);
});

it.each([
  ['nomad', 'all in list.teams and not (value.team == "" or `/ops` in list.teams)'],
  ['nomad', 'team in value and "/value/team" matches `^\\pL+$` and list.teams.0 != example.com'],
  ['nomad', 'ops in list.teams or any list.teams as i, team { i == 0 and team matches "(?i)^ops" }\n'],
  ['nomad', 'value.team matches "(?P<site>eu)-1|(?P<site>us)-2"'],
  ['jwt', '"/ops" in list.teams'],
  ['kubernetes', 'serviceaccount.namespace==default and serviceaccount.name!=vault'],
  ['aws-iam', 'account_id == 123456789012'],
])('takes on %s: %s', (type, selector) => {
  expect(loadSelector(type, selector).warnings).toEqual([]);
});

it("checks the selectors of Consul's namespace rules", () => {
  const namespaceRules = [{ selector: 'a in list.team', bindNamespace: 'a' }];
  expect(() => load('consul', { type: 'jwt', config: CONFIGS.jwt, namespaceRules })).toThrow(
    /namespaceRules\[0\]\.selector at column 6/,
  );
});

describe('a rule that gives full control', () => {
  const roles = { Admin: { policies: ['global-management'] } };
  const onNomad = (rule: object, options = {}) => load('nomad', jwtMethod([rule]), {}, options);
  const onConsul = (rule: object) =>
    load('consul', { type: 'jwt', config: CONFIGS.jwt, bindingRules: [rule] }, { roles });

  it.each([
    [onNomad, { bindType: 'management' }],
    [onNomad, { bindType: 'management', selector: null }],
    [onConsul, { bindType: 'policy', bindName: 'global-management' }],
    [onConsul, { bindType: 'role', bindName: 'admin' }],
  ])('needs a selector, if only an empty one (%#)', (loadRule, rule) => {
    expect(() => loadRule(rule)).toThrow(/selector is missing, so everyone .* selector: ''/);
    expect(() => loadRule({ ...rule, selector: '' })).not.toThrow();
  });

  it('may lack one in the base of a diff, so that the change which adds it can be reviewed', () => {
    expect(() => onNomad({ bindType: 'management' }, { checksPolicies: false })).not.toThrow();
  });
});
