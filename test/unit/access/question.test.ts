import { expect, it } from 'vitest';
import { actionOf } from '../../../lib/access/question.ts';
import { judge, judgeTakingOver } from '../../../lib/access/verdict.ts';
import { assumedEstate, revised } from '../../../lib/marks/estates.ts';

it.each([
  ['nomad', 'submit', 'namespace/a', /Choose from: read, write, submit-job/],
  ['nomad', 'read-jobs', 'namespace/a', /Did you mean "read-job"/],
  ['nomad', 'read', 'namespaces/a', /Did you mean "namespace"/],
  ['nomad', 'read', 'variable', /Write variable\/NAME/],
  ['nomad', 'read', 'variable/db/*', /one name, and not a pattern/],
  ['nomad', 'write', 'node/web-1', /covers the whole cluster/],
  ['consul', 'list', 'service/web', /Nobody can "list" on service/],
] as const)('on %s, the question %s %s is refused', (product, verb, resource, message) => {
  expect(() => actionOf(product, { verb, resource })).toThrow(message);
});

it("takes a variable's namespace as a plan writes it", () => {
  expect(actionOf('nomad', { verb: 'read', resource: 'variable/db@shop' })).toEqual(
    actionOf('nomad', { verb: 'read', resource: 'variable/db', namespace: 'shop' }),
  );
});

const estateWith = (product: 'nomad' | 'consul', rules: string) =>
  revised(assumedEstate(product), [{ kind: 'policy', id: 'p', spec: { rules } }]);

it.each([
  ['alloc-exec', 'yes'],
  ['read-logs', 'no'],
])('whether %s is a way to write in a namespace', (capability, answer) => {
  const estate = estateWith('nomad', `namespace "a" { capabilities = ["${capability}"] }`);
  const verdictOn = judge(estate, actionOf('nomad', { verb: 'write', resource: 'namespace/a' }));
  expect(verdictOn([{ grants: { policies: ['p'] } }]).answer).toBe(answer);
});

it.each([
  ['consul', '', { templatedPolicies: [{ templateName: 'builtin/nomad-server' }] }, 'yes'],
  ['consul', '', { templatedPolicies: [{ templateName: 'builtin/nomad-client' }] }, 'no'],
  ['consul', '', { templatedPolicies: [{ templateName: 'builtin/later' }] }, 'cannot judge'],
  ['consul', 'operator = "read" # acl = "write"', {}, 'no'],
  ['consul', 'acl = "deny"', { policies: ['p', 'global-management'] }, 'no'],
  ['consul', 'namespace "team" { acl = "write" }', {}, 'cannot judge'],
  ['nomad', 'operator { capabilities = ["snapshot-save"] }', {}, 'yes'],
  ['nomad', 'operator { policy = "read" }', {}, 'no'],
] as const)('on %s, whether a token with %j and %j can get any other', (product, rules, grants, answer) => {
  expect(judgeTakingOver(estateWith(product, rules))({ policies: ['p'], ...grants })).toBe(answer);
});
