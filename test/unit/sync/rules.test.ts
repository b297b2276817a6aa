import { describe, expect, test } from 'vitest';
import { digest } from '../../../lib/core/digest.ts';
import { Sensitive } from '../../../lib/core/sensitive.ts';
import * as consul from '../../../lib/kinds/consul/index.ts';
import { keyOf } from '../../../lib/kinds/kind.ts';
import * as nomad from '../../../lib/kinds/nomad/index.ts';
import { pairRules } from '../../../lib/sync/binding-rules/pairing.ts';
import { planWrites } from '../../../lib/sync/decide.ts';
import { obstacleTo } from '../../../lib/sync/desired.ts';
import { droppedFields, holdsSecrets, wouldKeepAny } from '../../../lib/sync/drift.ts';
import { undeclaredIn } from '../../../lib/sync/inventory.ts';
import { Ledger } from '../../../lib/sync/ownership/ledger.ts';
import { withMasks } from '../../../lib/sync/ownership/masking.ts';
import { claimChanges, otherOwnerOf } from '../../../lib/sync/ownership/owners.ts';
import { ownedParts, partsToClaim } from '../../../lib/sync/ownership/parts.ts';
import { planPartRemovals, planPruning, wasTaken, whyKept } from '../../../lib/sync/prune.ts';
import { bind, jwtMethod, READ, WRITE } from '../../acl/declarations.ts';
import { observed, title } from './observed.ts';

const policy = { rules: READ };

describe('names', () => {
  test.each([
    [nomad.policies, 'policy/Web'],
    [consul.policies, 'policy/web'],
  ])('a key has the case of its name only if its kind says so: %#', ({ kind }, key) => {
    expect(keyOf(kind, 'Web')).toBe(key);
  });

  test.each([
    [nomad.policies, true],
    [consul.policies, false],
  ])('two names that differ in case may be declared only if they have one: %#', (schema, isValid) => {
    expect(schema.safeParse({ web: policy, Web: policy }).success).toBe(isValid);
  });
});

describe('ownership', () => {
  test.each([
    [undefined, undefined],
    ['prod/apps', undefined],
    ['prod/renamed', undefined],
    ['prod/west', 'prod/west'],
    ['other/apps', 'other/apps'],
  ])('the other owner of what %s owns is %s', (owner, other) => {
    expect(otherOwnerOf(observed({}, {}), { owner })).toBe(other);
  });

  test.each([
    [{}, false, ['owner']],
    [{ owner: 'prod/renamed', parts: ['a'] }, true, ['owner']],
    [{ owner: 'prod/apps', parts: ['a'] }, false, []],
    [{ owner: 'prod/apps', parts: [] }, false, ['ownedItems']],
    [{ owner: 'prod/apps', parts: [] }, true, []],
  ])('from the claim %j, written: %s, a plan shows %j', (was, isWritten, fields) => {
    const changes = claimChanges(was, { owner: 'prod/apps', parts: ['a'] }, isWritten);
    expect(changes.map(({ field }) => field)).toEqual(fields);
  });

  test.each([
    ['nothing', () => {}, undefined],
    ['a failed read', (all) => all.unread.add('policy/a'), 'It could not be read.'],
    [
      'a server without the kind',
      (all) => all.lacking.set(nomad.policies.kind, 'Pay.'),
      'This server has no support for it. Pay.',
    ],
    [
      'another owner',
      (all) => (all.objects.get('policy/a').owner = 'other/apps'),
      'It belongs to other/apps. Declare it in one place only. To move it here, as after a rename, first list it under `disown` there.',
    ],
  ])('a declared object is blocked by %s', (_, arrange, obstacle) => {
    const all = observed({ policies: { a: policy } }, { policies: { a: policy } });
    arrange(all);
    expect(obstacleTo(all, all.declared.get('policy/a'))).toBe(obstacle);
  });

  const variable = (...items: string[]): any => ({
    kind: nomad.variables.kind,
    spec: { items: Object.fromEntries(items.map((item) => [item, 'x'])) },
  });
  const findDelivery = (_kind, _spec, part: string) => (part === 'token' ? 'apps/ci' : undefined);

  test('our parts are those that we claimed, that are still there, and that no token is delivered to', () => {
    const current = { ...variable('b', 'a', 'theirs', 'token'), parts: ['b', 'a', 'gone', 'token'] };
    expect(ownedParts(findDelivery, current)).toEqual(['b', 'a']);
    expect(ownedParts(findDelivery, current, ['a'])).toEqual(['b']);
    expect(partsToClaim(findDelivery, { ...variable('c', 'a'), current })).toEqual(['a', 'b', 'c']);
  });

  test('only the fields that a claim names are masked', () => {
    const spec = { rules: 'a', config: { keys: ['b'], rules: 'c' } };
    const masked = withMasks({ spec, masked: ['rules', 'config.keys'] } as any);
    expect(masked.spec).toEqual({
      rules: expect.any(Sensitive),
      config: { keys: [expect.any(Sensitive)], rules: 'c' },
    });
  });

  test.each([
    [41, 'prod/apps'],
    [42, undefined],
  ])('a claim to the object made at 41 gives the one made at %i to %s', (created, owner) => {
    const ledger = new Ledger(
      observed({}, {}),
      new Map([['policy/a', '{"owner":"prod/apps","created":41}']]),
    );
    expect(ledger.claimTo({ key: 'policy/a', created })?.owner).toBe(owner);
  });

  test.each([
    [nomad.variables, 100, true],
    [nomad.variables, 320, false],
    [consul.policies, 320, true],
  ])('the ledger has room for the names of all items, or is not needed: %#', ({ kind }, length, fits) => {
    const parts = Array.from({ length: 110 }, (_, index) => `a_rather_long_name_of_an_item_${index}`);
    const claim = { owner: 'prod/apps', parts };
    const planned = Array.from({ length }, (_, index) => ({
      kind,
      name: `v${index}`,
      current: undefined,
      claim,
    }));
    const check = async () => new Ledger(observed({}, {})).checkRoom(planned);
    return expect(
      check().then(
        () => true,
        () => false,
      ),
    ).resolves.toBe(fits);
  });
});

describe('what a server hides or drops', () => {
  const spec = { config: { oidcEnablePkce: true } };
  const sent = { revision: 7, settings: digest(spec), secrets: 'v1' };
  const desired = (change: object, stored: object = {}): any => ({
    kind: nomad.authMethods.kind,
    spec,
    secrets: 'v1',
    current: { revision: 7, spec: {}, sent, ...stored },
    ...change,
  });

  test.each([
    ['it was sent this', desired({}), true, 1],
    ['it kept the field', desired({}, { spec }), true, 0],
    ['someone wrote since', desired({}, { revision: 8 }), false, 0],
    ['a secret has a new version', desired({ secrets: 'v2' }), false, 0],
    ['it was sent other settings', desired({}, { sent: { ...sent, settings: 'x' } }), true, 0],
    ['nothing is recorded', desired({ secrets: undefined }, { sent: undefined }), false, 0],
    ['the servers were upgraded', desired({ isUpgraded: true }), true, 0],
  ])('%s', (_, one, holds, dropped) => {
    expect([holdsSecrets(one), droppedFields(one).length]).toEqual([holds, dropped]);
  });

  test.each([
    [['config.verboseLogging'], ['1.9.5'], false],
    [['config.verboseLogging'], ['1.9.6'], true],
    [['config.verboseLogging'], ['1.9.6', '1.9.5'], false],
    [['config.oidcEnablePkce', 'config.verboseLogging'], ['1.9.6'], true],
    [['config.oidcClientAssertion.keySource'], ['1.10.0+ent'], true],
    [['config.verboseLoggingLevel'], ['9.0.0'], false],
  ])('any of %j is kept by %j: %s', (fields, versions, isKept) => {
    expect(
      wouldKeepAny(
        nomad.authMethods.kind,
        fields.map((field) => ({ field })),
        versions,
      ),
    ).toBe(isKept);
  });
});

describe('binding rules', () => {
  const [web, ops] = [bind('web', 'dev'), bind('ops', 'dev')];

  test.each([
    ['its oldest twin', [web], [web, web], true, [0]],
    ['its twin before an older edit', [web], [ops, web], true, [1]],
    ['one with another selector', [web], [ops], true, [0]],
    ['one with another bind name', [web], [bind('web', 'qa')], true, [0]],
    ['another selector before another bind name', [web], [bind('web', 'qa'), ops], true, [1]],
    ['none of another type', [web], [bind('web', 'dev', 'policy')], true, [undefined]],
    ['none that is not editable', [web], [ops], false, [undefined]],
    ['no spare twin of another declared rule', [web, ops], [web, web], true, [0, undefined]],
    ['none that another rule has taken', [web, ops], [bind('qa', 'dev')], true, [0, undefined]],
  ])('a declared rule stands for %s', (_, declared, specs, isEditable, paired) => {
    const existing: any[] = specs.map((spec, created) => ({ spec, created })).toReversed();
    const { pairs, unpaired } = pairRules(declared, existing, () => isEditable);
    expect(declared.map((rule) => pairs.get(rule)?.created)).toEqual(paired);
    expect(unpaired).toHaveLength(specs.length - pairs.size);
  });

  const login = (a: object, team: string, isDefault = false) => ({
    policies: { a },
    authMethods: { ci: { ...jwtMethod([bind(team, 'a', 'policy')]), default: isDefault } },
  });

  test.each([
    ['nothing else changes', login(policy, 'ops'), ['update']],
    ["its policy's description changes", login({ ...policy, description: 'x' }, 'ops'), ['update']],
    ['its method becomes the default', login(policy, 'ops', true), ['update']],
    ["its policy's rules change", login({ rules: WRITE }, 'ops'), ['delete', 'create']],
  ])('a rule is edited in place unless what it leads to alters access: %s', (_, after, actions) => {
    const { steps } = planWrites(observed(login(policy, 'web'), after));
    expect(
      steps.filter(({ kind }) => kind.name === 'binding rule').map(({ change }) => change.action),
    ).toEqual(actions);
  });
});

describe('pruning', () => {
  const all = {
    namespaces: { pay: {} },
    policies: { a: policy },
    variables: { shop: { items: { b: '1', a: '2' } } },
    authMethods: { ci: jwtMethod([bind('web', 'a', 'policy')]) },
  };

  test.each([
    ['all is declared', all, undefined, []],
    [
      'nothing is declared',
      {},
      undefined,
      ['auth method', 'binding rule', 'namespace', 'policy', 'variable'],
    ],
    ['nothing is ours', {}, 'other/apps', []],
    ['a method lists no rule', { ...all, authMethods: { ci: jwtMethod([]) } }, undefined, []],
    ['a method has no list', { ...all, authMethods: { ci: jwtMethod() } }, undefined, ['binding rule']],
  ])('where %s, these are ours and undeclared', (_, after, owner, kinds) => {
    const cluster = observed(all, after);
    for (const object of cluster.objects.values()) object.owner = owner ?? object.owner;
    expect(
      undeclaredIn(cluster)
        .map(({ kind }) => kind.name)
        .toSorted(),
    ).toEqual(kinds);
  });

  test.each([
    [{ b: '1', a: '2' }, undefined, []],
    [{ a: '2' }, undefined, ['items.b']],
    [{ a: '2' }, 'It belongs to another.', []],
  ])('of a variable that declares %j and is blocked by %s, %j is removed', (items, blocked, removed) => {
    const cluster = observed(all, { variables: { shop: { items } } });
    cluster.desired[0].blocked = blocked;
    const steps = planPartRemovals(cluster);
    expect(steps.map(({ change }) => change.fields.map(({ field }) => field).join())).toEqual(removed);
  });

  test('the order in which items are declared is no change', () => {
    expect(planWrites(observed(all, all)).steps).toEqual([]);
  });

  test.each([
    [[], undefined],
    [[{ doubt: 'Unsure.' }], 'Unsure.'],
    [[{ doubt: 'Unsure.' }, { user: 'a' }], 'It is still used by a. End that use, or declare it again.'],
    [
      ['a', 'b', 'c', 'd'].map((user) => ({ user })),
      'It is still used by a, b, c and 1 more. End that use, or declare it again.',
    ],
  ])('the uses %j keep an object: %s', (uses: any, why) => {
    expect(whyKept(uses).blocked).toBe(why);
  });

  test.each([
    [undefined, false],
    [{ created: 5, owner: 'prod/apps' }, false],
    [{ created: 6, owner: 'prod/apps' }, true],
    [{ created: 5, owner: 'other/apps' }, true],
  ])('an object that is now %j was taken: %s', (now: any, isTaken) => {
    expect(wasTaken({ created: 5, owner: 'prod/apps' } as any, now)).toBe(isTaken);
  });

  test.each([
    ['nothing', [], [false, false]],
    ['its policy', [{ key: 'policy/a', user: 'a token' }], [false, true]],
    ['the role', [{ key: 'role/dev', user: 'a token' }], [true, true]],
  ])('a role goes before its policy, where a token holds %s', (_, uses, blocked) => {
    const steps = planPruning(
      observed({ policies: { a: policy }, roles: { dev: { policies: 'a' } } }, {}),
      uses,
      [],
    );
    expect(steps.map(title)).toEqual(['delete role dev', 'delete policy a']);
    expect(steps.map(({ change }) => Boolean(change.blocked))).toEqual(blocked);
    expect(steps[1].needs.includes(steps[0])).toBe(!blocked[0]);
  });
});
