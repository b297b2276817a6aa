import { describe, expect, it } from 'vitest';
import {
  api,
  attempt,
  basic,
  clusterWith,
  expectQuiet,
  jwtMethod,
  ledger,
  namesOf,
  objectsOf,
  objectWrites,
  plan,
  postPolicy,
  postRule,
  proxy,
  READ,
  snapshot,
  sync,
  useCluster,
  WRITE,
  writes,
} from './cluster.ts';

useCluster('nomad');

describe('ownership', () => {
  it("A3: deletes nothing under `prune: false`, and otherwise spares others' objects, namespaces and pools", async () => {
    await postPolicy('manual');
    await sync({ policies: { theirs: { rules: READ } } }, { name: 'other' });
    await sync({ ...basic, namespaces: { kept: {} }, nodePools: { kept: {} } });
    await expectQuiet({ policies: basic.policies, prune: false });
    await sync({ prune: true });
    expect(await snapshot()).toEqual([expect.stringContaining('manual'), expect.stringContaining('theirs')]);
    expect([await api('GET', 'namespace/kept'), await api('GET', 'node/pool/kept')]).toMatchObject([
      { Name: 'kept' },
      { Name: 'kept' },
    ]);
    expect(Object.keys(await ledger())).not.toContain('role/dev');
  });

  it('A3: adopts what is declared without writing it, unless another manifest owns it', async () => {
    await postPolicy('read');
    const { changes } = await sync({ policies: basic.policies });
    expect([changes[0].fields, objectWrites()]).toEqual([[{ field: 'owner', after: 'prod/apps' }], []]);

    proxy.reset();
    const { failures } = await attempt(
      { policies: { read: { rules: WRITE } } },
      { name: 'other', prune: true },
    );
    expect([failures[0].message, writes()]).toEqual([expect.stringContaining('belongs to prod/apps'), []]);
  });

  it("A3: leaves the rules of another manifest's method alone", async () => {
    await sync(basic);
    proxy.reset();
    const { outcomes } = await attempt({ authMethods: { ci: jwtMethod([]) } }, { name: 'other' });
    expect([outcomes, writes()]).toEqual([['blocked update auth method ci'], []]);
  });

  it('A3: lets only one of two manifests that adopt an object at once have it', async () => {
    await postPolicy('read');
    const reports = await Promise.all(
      ['one', 'two'].map((name) => attempt({ policies: basic.policies }, { name })),
    );
    expect(reports.flatMap(({ failures }) => failures)).toHaveLength(1);
  });

  it('A3: does not prune what a hand has made anew under a name that was ours', async () => {
    await sync({ policies: basic.policies });
    await api('DELETE', 'acl/policy/read');
    await postPolicy('read');
    await expectQuiet({}, { prune: true });
  });

  it('A3: keeps two entries for one cluster apart, and follows an entry that was renamed', async () => {
    const east = clusterWith({ policies: basic.policies });
    await sync({}, { manifest: { name: 'prod', clusters: { east } } });
    await expectQuiet(
      {},
      { manifest: { name: 'prod', clusters: { east, west: clusterWith({}) } }, prune: true },
    );
    const { changes } = await sync({ policies: basic.policies });
    expect(changes[0].fields).toEqual([{ field: 'owner', before: 'prod/east', after: 'prod/apps' }]);
  });

  it('A3: refuses to prune what a token, a declared token, a role or a rule still uses', async () => {
    const policy = { rules: READ };
    await sync({ ...basic, policies: { read: policy, a: policy, b: policy, c: policy, unused: policy } });
    const { AccessorID } = await api('POST', 'acl/token', {
      Type: 'client',
      Policies: ['a'],
      Roles: [{ Name: 'dev' }],
    });
    await postRule({ BindType: 'policy', BindName: 'c' });
    const { failures } = await attempt({ tokens: { ci: { policies: ['b'] } } }, { prune: true });
    expect(
      Object.fromEntries(
        failures.map(({ subject, message }) => [subject, /by (.*)\. End/.exec(message)?.[1]]),
      ),
    ).toEqual({
      'apps: auth method ci': 'binding rule ci -> policy c',
      'apps: role dev': `token ${AccessorID}`,
      'apps: policy a': `token ${AccessorID}`,
      'apps: policy b': 'the declared token apps/ci',
      'apps: policy c': 'binding rule ci -> policy c',
      'apps: policy read': 'role dev',
    });
    expect(await namesOf('policy')).toEqual(['a', 'b', 'c', 'read']);
    await api('DELETE', `acl/token/${AccessorID}`);
  });

  it('A3: leaves hand-made rules alone without `bindingRules`, and deletes them all for an empty list', async () => {
    await sync({ ...basic, authMethods: { ci: jwtMethod() } });
    await postRule({ BindType: 'management' });
    await expectQuiet({ ...basic, authMethods: { ci: jwtMethod() } });
    await sync({ ...basic, authMethods: { ci: jwtMethod([]) } });
    expect(await objectsOf('binding-rule')).toEqual([]);
  });

  it('stops at a record from a later release', async () => {
    const { Items } = await api('GET', 'var/nomad-steward/_acl/0').catch(() => ({ Items: { format: '1' } }));
    await api('PUT', 'var/nomad-steward/_acl/0', { Items: { format: '2' } });
    const { changes, failures } = await plan(basic);
    await api('PUT', 'var/nomad-steward/_acl/0', { Items });
    expect([changes, failures]).toMatchObject([[], [{ code: 'unknown-format' }]]);
  });
});
