import { describe, expect, test } from 'vitest';
import { Sensitive } from '../../../lib/core/sensitive.ts';
import { policies as policySchema } from '../../../lib/kinds/nomad/index.ts';
import { UnknownSetting } from '../../../lib/kinds/unknown-settings.ts';
import { compare } from '../../../lib/sync/compare.ts';
import { planWrites } from '../../../lib/sync/decide.ts';
import { findDrift } from '../../../lib/sync/drift.ts';
import { checkLinks, danglingWarnings } from '../../../lib/sync/links.ts';
import { bind, jwtMethod, READ, WRITE } from '../../acl/declarations.ts';
import { observed, title } from './observed.ts';

const [read, write] = [{ rules: READ }, { rules: WRITE }];
const plan = (cluster) => planWrites(cluster, (step) => checkLinks(cluster, step)).arrange();
const login = (...rules: object[]) => ({ authMethods: { ci: jwtMethod(rules) } });
const dev = (...policies: string[]) => ({ roles: { dev: { policies } } });

function waitsFor(step, other): boolean {
  return step.needs.some((need) => need === other || waitsFor(need, other));
}

/** Each pair of steps of which one comes first. A rule's name is left out. */
function orderOf(cluster): string[] {
  const steps = plan(cluster);
  const short = (step) => title(step).replace(/binding rule .*/, 'rule');
  return steps.flatMap((step) =>
    steps.filter((other) => waitsFor(step, other)).map((other) => `${short(other)} < ${short(step)}`),
  );
}

describe('A2: the order of writes', () => {
  const anyTeam = login(bind('web', 'team-${value.team}-ro', 'policy'));

  test.each([
    [
      'a new policy and role',
      {},
      { policies: { a: read }, ...dev('a') },
      ['create policy a < create role dev'],
    ],
    [
      'a role that keeps a changing policy',
      { policies: { a: read, b: read }, ...dev('a') },
      { policies: { a: write, b: read }, ...dev('a', 'b') },
      [],
    ],
    [
      'a role that gains a changing policy',
      { policies: { a: read, b: read }, ...dev('a') },
      { policies: { a: read, b: write }, ...dev('a', 'b') },
      ['update policy b < update role dev'],
    ],
    [
      'a role that drops a changing policy',
      { policies: { a: read, b: read }, ...dev('a', 'b') },
      { policies: { a: read, b: write }, ...dev('a') },
      ['update role dev < update policy b'],
    ],
    [
      'a role that always named a policy which is made only now',
      { policies: { b: read }, ...dev('a') },
      { policies: { a: read, b: read }, ...dev('a', 'b') },
      ['create policy a < update role dev'],
    ],
    [
      'a new rule, and the policy of its role',
      { policies: { a: read }, ...dev('a'), ...login() },
      { policies: { a: write }, ...dev('a'), ...login(bind('web', 'dev')) },
      ['update policy a < create rule'],
    ],
    [
      'an old rule and a new one',
      { policies: { a: read }, ...dev('a'), ...login(bind('web', 'dev')) },
      { policies: { a: read }, ...dev('a'), ...login(bind('web', 'a', 'policy')) },
      ['delete rule < create rule'],
    ],
    [
      'a rule with a variable, and the policies that it may stand for',
      login(),
      { policies: { 'team-a-ro': read, 'team-a-rw': read, 'ops-a-ro': read }, ...anyTeam },
      ['create policy team-a-ro < create rule'],
    ],
  ])('%s', (_, before, after, order) => {
    expect(orderOf(observed(before, after))).toEqual(order);
  });

  test('two roles that swap two changing policies make no cycle', () => {
    const swap = (rules: object, one: string, other: string) => ({
      policies: { a: rules, b: rules },
      roles: { dev: { policies: [one] }, ops: { policies: [other] } },
    });
    const steps = plan(observed(swap(read, 'a', 'b'), swap(write, 'b', 'a')));
    expect(steps.filter((step) => waitsFor(step, step))).toEqual([]);
  });

  test.each([
    ['prod/apps', 'prod/apps', true],
    [undefined, undefined, true],
    ['prod/apps', undefined, false],
  ])('while a new rule is blocked, of a method of %s an old rule of %s stays: %s', (method, rule, stays) => {
    const cluster = observed(login(bind('web', 'old')), login(bind('web', 'missing', 'policy')));
    for (const object of cluster.objects.values())
      object.owner = object.kind === cluster.rules ? rule : method;
    cluster.scope = { adopt: true };
    const [deletion, creation] = plan(cluster).filter(({ kind }) => kind === cluster.rules);
    expect(waitsFor(deletion, creation)).toBe(stays);
  });
});

describe('a link', () => {
  test.each([
    ['to what is declared', {}, { policies: { a: read }, ...dev('a') }, 0, 0],
    ['to what the cluster has', { policies: { a: read } }, dev('a'), 0, 0],
    ['with a variable', {}, login(bind('web', '${value.team}')), 0, 0],
    ['to nothing', {}, dev('a'), 1, 0],
    ['that already led to nothing', dev('a'), dev('a'), 0, 1],
    [
      'that already led to nothing, in a role that changes',
      dev('a'),
      { policies: { b: read }, ...dev('a', 'b') },
      0,
      0,
    ],
    ['to nothing, in a role that is not declared', dev('a'), {}, 0, 0],
  ])('%s', (_, before, after, blocked, warned) => {
    const cluster = observed(before, after);
    const steps = plan(cluster);
    expect(steps.filter(({ change }) => change.blocked)).toHaveLength(blocked);
    expect(danglingWarnings(cluster, steps)).toHaveLength(warned);
  });
});

describe('the default method', () => {
  const method = (isDefault: boolean) => ({ ...jwtMethod(), default: isDefault });
  const handOver = ['update auth method old < create auth method next'];

  test.each([
    ['ours and undeclared', 'prod/apps', {}, handOver],
    ['declared', undefined, { old: method(false) }, handOver],
    ['neither', undefined, {}, []],
  ])('is taken from one that is %s, or else blocked', (_, owner, declared, order) => {
    const after = { adopt: 'auth-method/old', authMethods: { ...declared, next: method(true) } };
    const cluster = observed({ authMethods: { old: method(true) } }, after);
    cluster.objects.get('auth method/old').owner = owner;
    expect(orderOf(cluster)).toEqual(order);
    expect(plan(cluster).some(({ change }) => change.blocked)).toBe(order.length === 0);
  });
});

describe('drift', () => {
  test.each([
    [true, 1, 0],
    [false, 0, 1],
  ])('an unknown setting that is a reason to write: %s', (isDrift, drift, incidental) => {
    const stored = { ...read, later: new UnknownSetting('x', { isDrift }) };
    const found = findDrift({ kind: policySchema.kind, spec: read } as any, stored, true);
    expect([found.drift.length, found.incidental.length]).toEqual([drift, incidental]);
  });

  test.each([
    ['redacted', true, true, 0],
    ['redacted', true, false, 1],
    ['redacted', false, true, 1],
    ['former', true, true, 1],
  ])('S1: a secret stored as %s, hidden: %s, known to match: %s', (stored, hidesFields, isKnown, count) => {
    const fields = compare({ hidesFields }, { key: stored }, { key: new Sensitive('latest') }, isKnown);
    expect(fields).toHaveLength(count);
    expect(JSON.stringify(fields)).not.toMatch(/former|latest/);
  });
});
