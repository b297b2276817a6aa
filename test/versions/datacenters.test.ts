import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { startConsul, type Consul } from '../../sandbox/agents/consul.ts';
import { selfSigned } from '../acl/certificate.ts';
import {
  agent,
  api,
  attempt,
  clusterWith,
  expectQuiet,
  imported,
  namesOf,
  plan,
  proxy,
  sync,
  useCluster,
} from '../acl/cluster.ts';
import { AFTER_GRACE, startEstate } from '../tokens/estate.ts';
import { productOf } from '../tokens/products.ts';

// Three real datacenters: the primary, dc2 with token replication, and dc3 without.
useCluster('consul');
const secondaries: Record<string, Consul> = {};
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

beforeAll(async () => {
  const start = (datacenter: string, replicateTokens: boolean) =>
    startConsul({ secondary: { of: agent as Consul, datacenter, replicateTokens } });
  [secondaries.dc2, secondaries.dc3] = await Promise.all([start('dc2', true), start('dc3', false)]);
  for (const dc of ['dc2', 'dc3']) await eventually(() => api('GET', `acl/tokens?dc=${dc}`));
});
afterAll(() => Promise.all(Object.values(secondaries).map(({ stop }) => stop())));

const at = (dc: string, keys: object = {}) => ({ address: secondaries[dc].address, ...keys });
const replicated = (path: string, dc = 'dc2') => eventually(() => api('GET', `acl/${path}?dc=${dc}`));
const shared = { policies: { kv: { rules: '' } }, roles: { web: { policies: 'kv' } } };
const login = (bindingRules: object[] = []) => ({
  authMethods: {
    k8s: {
      type: 'kubernetes',
      config: {
        host: 'https://127.0.0.1:1',
        caCert: selfSigned(),
        serviceAccountJwt: 'eyJhbGciOiJSUzI1NiJ9.e30.c2ln',
      },
      bindingRules,
    },
  },
});
const bindsWeb = [{ bindType: 'role', bindName: 'web' }];

/** A role of the same name from an earlier test may not have left dc2 yet. */
async function syncShared() {
  await sync(shared);
  await replicated(`role/${(await api('GET', 'acl/role/name/web')).ID}`);
}

describe('ACL objects', () => {
  it("A3: a method and its rules stay in their datacenter, and keep the primary's role from being pruned", async () => {
    await syncShared();
    await sync(at('dc2', login(bindsWeb)), { name: 'other' });
    expect(await namesOf('auth-method')).toEqual([]);

    const { outcomes, failures } = await attempt({}, { prune: true });
    expect(outcomes).toEqual(['blocked delete role web', 'blocked delete policy kv']);
    expect(failures[0].message).toContain('used by binding rule k8s -> role web in dc2.');

    await secondaries.dc2.api('DELETE', '/v1/acl/auth-method/k8s');
    expect((await sync({}, { prune: true })).changes).toHaveLength(2);
  });

  it('A3: a role is not pruned in the run that binds it in another datacenter', async () => {
    await syncShared();
    const clusters = { apps: clusterWith({ prune: true }), far: clusterWith(at('dc2', login(bindsWeb))) };
    const { outcomes } = await attempt({}, { manifest: { name: 'prod', clusters } });
    expect(outcomes).toEqual(
      expect.arrayContaining(['blocked delete role web', 'applied create binding rule k8s -> role web']),
    );
    await secondaries.dc2.api('DELETE', '/v1/acl/auth-method/k8s');
  });

  it('A3: a policy is not pruned while a token that is local to another datacenter holds it', async () => {
    await syncShared();
    const { AccessorID } = await productOf('consul', secondaries.dc2).api('PUT', '/v1/acl/token', {
      Local: true,
      Policies: [{ Name: 'kv' }],
    });
    const { outcomes, failures } = await attempt({}, { prune: true });
    expect(outcomes).toEqual(['applied delete role web', 'blocked delete policy kv']);
    expect(failures[0].message).toContain(`used by token ${AccessorID} in dc2.`);
  });

  it('A3: only what no other datacenter could use is pruned while one cannot be read', async () => {
    await sync({ policies: shared.policies, ...login() });
    proxy.onCall = ({ path }) =>
      path.includes('dc=dc2') ? { status: 500, body: 'No path to datacenter' } : 'pass';
    const { outcomes, failures } = await attempt({}, { prune: true });
    expect(outcomes).toEqual(['applied delete auth method k8s', 'blocked delete policy kv']);
    expect(failures[0].message).toContain('may be used in dc2, which cannot be read');
  });

  it('a config entry is blocked in a secondary, where it could be made but never changed', async () => {
    for (const dc of ['dc2', 'dc3']) {
      const { changes } = await plan(at(dc, { configEntries: { 'service-defaults/web': {} } }));
      expect(changes[0].blocked).toMatch(/dc1, the primary datacenter/);
    }
  });

  it('a secondary without token replication is synced and imported, and says what a method needs', async () => {
    const keys = at('dc3', { policies: { far: { rules: '' } } });
    await sync(keys);
    await replicated('policy/name/far', 'dc3');
    await expectQuiet(keys);
    expect((await imported(at('dc3'))).keys.policies).toHaveProperty('far');
    expect((await attempt(at('dc3', login()))).failures).toMatchObject([
      { subject: 'apps: auth method k8s', message: expect.stringContaining('acl.enable_token_replication') },
    ]);
  });
});

describe('tokens', () => {
  async function estateIn(dc: string, local: boolean) {
    const [primary, far] = [productOf('consul', agent), productOf('consul', secondaries[dc])];
    await replicated(`policy/${(await primary.addPolicy('reader')).ID}`, dc);
    return {
      primary,
      far,
      estate: await startEstate(far, { tokens: { ci: { policies: 'reader', local } } }),
    };
  }

  it.each([
    ['global', 'dc2'],
    ['global', 'dc3'],
    ['local', 'dc2'],
  ])('a %s one is rotated and revoked through %s', async (reach, dc) => {
    const { primary, far, estate } = await estateIn(dc, reach === 'local');
    for (const _ of [1, 2]) expect((await estate.rotate('ci', { clock: systemClock })).failures).toEqual([]);
    const [old, fresh] = [estate.stored('ci', 'AWSPREVIOUS').secret_id, estate.stored().secret_id];
    expect([await far.works(fresh), await primary.works(fresh)]).toEqual([true, reach === 'global']);

    expect(await estate.sweep({ ahead: AFTER_GRACE })).toMatchObject({
      revoked: [{}],
      rotated: [],
      failures: [],
    });
    await eventually(async () => expect(await estate.live()).toHaveLength(1));
    expect([await primary.works(old), await far.works(fresh)]).toEqual([false, true]);
  });

  it('a local one says what it needs where tokens are not replicated', async () => {
    const { estate } = await estateIn('dc3', true);
    expect((await estate.rotate()).failures[0].message).toContain('acl.enable_token_replication');
  });
});
