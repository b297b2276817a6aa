import { beforeEach, expect, it } from 'vitest';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { api, attempt, expectQuiet, manifestWith, plan, sync, useCluster } from './cluster.ts';

useCluster('consul');

const ROUTE = 'acl/token/00000000-0000-0000-0000-000000000002';
const policies = { raft: { rules: 'operator = "read"' } };
const isOpen = () => api('GET', 'operator/raft/configuration', undefined, '').then(Boolean, () => false);

beforeEach(() => api('PUT', ROUTE, { Description: 'Anonymous Token' }));

it('A1: gives callers without a token the declared grants, and puts back a change made by hand', async () => {
  const keys = { policies, roles: { open: { policies: 'raft' } }, anonymousToken: { roles: 'open' } };
  expect(await isOpen()).toBe(false);
  await sync(keys);
  expect(await isOpen()).toBe(true);
  await expectQuiet(keys);

  const stored = await api('GET', ROUTE);
  expect(stored.Description).toBe('Anonymous Token [steward/1 prod/apps]');
  await api('PUT', ROUTE, { ...stored, ServiceIdentities: [{ ServiceName: 'web' }] });
  expect((await sync(keys)).changes).toMatchObject([
    { fields: [{ field: 'grants', before: ['service web', 'role open'], after: ['role open'] }] },
  ]);

  await sync({ ...keys, anonymousToken: {} });
  expect(await isOpen()).toBe(false);
});

it('R1: loses its grants once it is no longer declared, and its policy goes in the same sync', async () => {
  await sync({ policies, anonymousToken: { policies: 'raft' } });
  expect((await sync({})).outcomes).toEqual([
    'applied delete built-in token anonymous',
    'applied delete policy raft',
  ]);
  expect([await isOpen(), (await api('GET', ROUTE)).Description]).toEqual([false, 'Anonymous Token']);
});

it('R3: keeps the grants that a person gave it, unless it is adopted', async () => {
  await api('PUT', ROUTE, { ServiceIdentities: [{ ServiceName: 'web' }] });
  expect((await attempt({ anonymousToken: {} })).outcomes).toEqual([
    'blocked update built-in token anonymous',
  ]);
  await expectQuiet({});
});

it('is blocked by a policy that does not exist, and by another owner', async () => {
  expect((await plan({ policies, anonymousToken: { policies: 'rat' } })).changes.at(-1)?.blocked).toMatch(
    /raft/,
  );
  await sync({ anonymousToken: {} });
  expect((await plan({ anonymousToken: {} }, { name: 'other' })).changes[0].blocked).toMatch(
    /belongs to prod/,
  );
});

it('warns of management rights, and of a token that has its name', async () => {
  expect((await plan({ anonymousToken: { policies: 'global-management' } })).warnings).toEqual([
    expect.stringContaining('anyone who can reach Consul'),
  ]);
  expect(loadManifest(manifestWith({ tokens: { anonymous: { policies: 'raft' } } })).warnings).toEqual([
    expect.stringMatching(/tokens.anonymous is an ordinary token.*`anonymousToken`/),
  ]);
});
