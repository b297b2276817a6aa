import { expect, it } from 'vitest';
import { agent, api, attempt, namesOf, PUBLIC_KEY, sync, useCluster } from '../acl/cluster.ts';
import { startLaterConsul } from '../support/later-consul/start.ts';
import { AFTER_GRACE, startEstate } from '../tokens/estate.ts';
import { productOf } from '../tokens/products.ts';

// Modelled, not run: see test/support/later-consul.
useCluster('consul', () => startLaterConsul({ enterprise: true }));

async function estateWith(place: object) {
  const consul = productOf('consul', agent);
  await consul.addPolicy('reader');
  const estate = await startEstate(consul, { tokens: { ci: { policies: 'reader', ...place } } });
  expect((await estate.rotate()).failures).toEqual([]);
  return { consul, estate, old: estate.stored().secret_id };
}

it.each([
  [{ namespace: 'a' }, { namespace: 'b' }],
  [{ namespace: 'a' }, {}],
  [{ partition: 'west', namespace: 'a' }, { namespace: 'a' }],
])('T3: a token that moves from %j to %j is revoked where it was', async (from, to) => {
  const { consul, estate, old } = await estateWith(from);
  estate.declared.tokens.ci = { policies: 'reader', ...to };
  expect(await estate.sweep()).toMatchObject({ rotated: ['c/ci'], failures: [] });
  expect(await consul.works(old)).toBe(true);
  expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toEqual([]);
  expect([await consul.works(old), await consul.works(estate.stored().secret_id)]).toEqual([false, true]);
});

it('a credential that may list neither partitions nor every namespace still sweeps the declared one', async () => {
  const { consul, estate, old } = await estateWith({ namespace: 'a' });
  await estate.rotate();
  estate.toCluster.onCall = ({ path }) =>
    /partitions|ns=\*/.test(path) ? { status: 403, body: 'Permission denied' } : 'pass';
  expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toEqual([]);
  expect(await consul.works(old)).toBe(false);
});

it('A3: a method is not pruned while a login holds a token in another namespace', async () => {
  const config = { jwtValidationPubKeys: PUBLIC_KEY, boundIssuer: 'ci' };
  await sync({ authMethods: { ci: { type: 'jwt', config, namespaceRules: { bindNamespace: 'team' } } } });
  const { AccessorID } = await api('POST', 'acl/login', { AuthMethod: 'ci' });
  expect((await attempt({}, { prune: true })).failures).toMatchObject([
    { code: 'blocked', message: expect.stringContaining(AccessorID) },
  ]);
  await api('DELETE', `acl/token/${AccessorID}?ns=team`);
  await sync({}, { prune: true });
  expect(await namesOf('auth-method')).toEqual([]);
});
