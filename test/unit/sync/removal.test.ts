import { describe, expect, test } from 'vitest';
import { diffManifests } from '../../../lib/diff/manifests.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { planWrites } from '../../../lib/sync/decide.ts';
import { planPruning } from '../../../lib/sync/prune.ts';
import { planRemoval } from '../../../lib/sync/removal.ts';
import { withNeeds } from '../../../lib/sync/steps.ts';
import { bind, jwtMethod, READ, WRITE } from '../../acl/declarations.ts';
import { observed, title } from './observed.ts';

const manifestOf = (keys: object) =>
  loadManifest({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } }).manifest;

test.each([
  [undefined, false, ['policy']],
  [true, false, ['policy', 'variable']],
  [false, false, []],
  [false, true, ['policy', 'variable']],
])('R1: with prune: %s and --prune: %s, a diff deletes %j and leaves the rest', (prune, flag, deleted) => {
  const before = {
    prune,
    policies: { a: { rules: READ } },
    variables: { v: { items: { a: '1' } } },
    namespaces: { n: {} },
  };
  const { changes } = diffManifests(manifestOf(before), manifestOf({ prune }), flag);
  expect(changes).toHaveLength(3);
  expect(changes.flatMap(({ kind, left }) => (left ? [] : kind)).toSorted()).toEqual(deleted);
  expect(changes.filter(({ grantsAccess }) => grantsAccess)).toHaveLength(deleted.length > 0 ? 0 : 1);
});

describe('A2: whoever is losing a policy does not get what it gains', () => {
  const before = {
    policies: { a: { rules: READ } },
    roles: { dev: { policies: 'a' } },
    authMethods: { ci: jwtMethod([bind('web', 'dev')]) },
  };
  const policies = { a: { rules: WRITE } };
  function plan(after: object, uses: any[] = []) {
    const cluster = observed(before, after);
    const { steps, arrange } = planWrites(cluster, undefined, (writes) => planPruning(cluster, uses, writes));
    const widening = steps.find((step) => title(step) === 'update policy a')!;
    widening.change.fields[0].widens = true;
    arrange();
    return { widening, first: [...withNeeds(widening.needs)].map(title) };
  }

  test('their rule and role are removed first', () => {
    expect(plan({ policies }).first).toEqual(
      expect.arrayContaining(['delete binding rule ci -> role dev', 'delete role dev']),
    );
  });

  test('while a login holds their role, the policy waits with it', () => {
    const { widening } = plan({ policies }, [{ key: 'role/dev', user: 'a login', ends: 'login' }]);
    expect(widening.change.waiting).toContain('role dev');
  });

  test('two roles that swap two policies which both gain are blocked', () => {
    const swap = (rules: string, dev: string, ops: string) =>
      manifestOf({
        policies: { a: { rules }, b: { rules } },
        roles: { dev: { policies: dev }, ops: { policies: ops } },
      });
    const { changes } = diffManifests(swap(READ, 'a', 'b'), swap(WRITE, 'b', 'a'), false);
    expect(changes.flatMap(({ blocked }) => blocked ?? [])).toEqual([
      expect.stringContaining('one at a time'),
    ]);
  });

  test("their method's config changes first", () => {
    const ci = jwtMethod([bind('web', 'dev')], { boundIssuer: 'staff' });
    expect(plan({ ...before, policies, authMethods: { ci } }).first).toEqual(['update auth method ci']);
  });
});

test("an auth method's deletion shows its name for tokens only if somebody chose it", () => {
  const shown = (tokenNameFormat: string) => {
    const cluster = observed({ authMethods: { ci: { ...jwtMethod(), tokenNameFormat } } }, {});
    const { change } = planRemoval(cluster, cluster.objects.get('auth method/ci'));
    return change.fields.find(({ field }) => field === 'tokenNameFormat')?.before;
  };
  // Nomad gives back its default as if it had been set.
  expect([shown('${auth_method_type}-${auth_method_name}'), shown('sso')]).toEqual([undefined, 'sso']);
});

test('a slip in `disown` does not delete the object that was meant', () => {
  const { changes } = diffManifests(
    manifestOf({ policies: { legacy: { rules: READ } } }),
    manifestOf({ disown: 'policy/legcy' }),
    false,
  );
  expect(changes.at(-1)).toMatchObject({
    action: 'delete',
    blocked: expect.stringContaining('policy/legcy'),
  });
});

test.each([
  [{ adopt: 'polcy/a' }, /Did you mean "policy"/],
  [{ disown: 'policy/a', policies: { a: { rules: READ } } }, /policy\/a, which is still declared/],
])('%j is refused', (keys, message) => {
  expect(() => manifestOf(keys)).toThrow(message);
});
