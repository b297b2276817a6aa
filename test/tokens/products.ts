import { afterAll, beforeAll, expect, vi } from 'vitest';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';

export type Product = ReturnType<typeof productOf>;
export const TYPES = ['nomad', 'consul'] as const;

/** An agent, seen through raw calls that share nothing with Steward's clients. */
export function productOf(type: (typeof TYPES)[number], agent: any) {
  const isNomad = type === 'nomad';
  const write = isNomad ? 'POST' : 'PUT';
  const api = (method: string, path: string, body?: unknown, as?: string): Promise<any> =>
    agent.api(method, path, body, as);
  const allows = (path: string) => (secret: string) =>
    api('GET', path, undefined, secret).then(
      () => true,
      (error) => (/: 403 /.test(error.message) ? false : Promise.reject(error)),
    );
  return {
    type,
    agent,
    api,
    /** Whether a token may do what `addPolicy` grants. */
    works: allows(isNomad ? '/v1/nodes' : '/v1/operator/raft/configuration'),
    manages: allows('/v1/acl/tokens'),
    addPolicy: (Name: string) =>
      isNomad
        ? api('POST', `/v1/acl/policy/${Name}`, { Name, Rules: 'node { policy = "read" }' })
        : api('PUT', '/v1/acl/policy', { Name, Rules: 'operator = "read"' }),
    addRole: (Name: string) => api(write, '/v1/acl/role', { Name, Policies: [{ Name: 'reader' }] }),
    mintByHand: (name: string) =>
      api(
        write,
        '/v1/acl/token',
        isNomad
          ? { Name: name, Type: 'client', Policies: ['reader'] }
          : { Description: name, Policies: [{ Name: 'reader' }] },
      ),
    /** Adds a note to a token's name or description, as its update command does. */
    async annotate(accessor: string, edit: (text: string) => string) {
      const token = await api('GET', `/v1/acl/token/${accessor}`);
      const key = isNomad ? 'Name' : 'Description';
      await api(write, `/v1/acl/token/${accessor}`, { ...token, [key]: edit(token[key]) });
    },
    /** Saves a snapshot, and returns the means to restore it. */
    async snapshot() {
      const url = `${agent.address}/v1/${isNomad ? 'operator/' : ''}snapshot`;
      const headers = { authorization: `Bearer ${agent.token}` };
      const body = await (await fetch(url, { headers })).arrayBuffer();
      return async () => {
        expect((await fetch(url, { method: 'PUT', headers, body })).status).toBe(200);
        await vi.waitFor(() => api('GET', '/v1/acl/tokens'), { timeout: 30_000 });
      };
    },
    remove: (accessor: string) => api('DELETE', `/v1/acl/token/${accessor}`),
    /** The accessors of the tokens whose name or description holds `text`. */
    accessors: async (text: string): Promise<string[]> =>
      (await api('GET', '/v1/acl/tokens'))
        .filter((token) => (token.Name ?? token.Description).includes(text))
        .map(({ AccessorID }) => AccessorID),
  };
}

/** Both products for a file's tests, each with a policy named `reader`. */
export function useProducts() {
  const products = {} as Record<(typeof TYPES)[number], Product>;
  beforeAll(async () => {
    const [nomad, consul] = await Promise.all([startNomad(), startConsul()]);
    Object.assign(products, { nomad: productOf('nomad', nomad), consul: productOf('consul', consul) });
    for (const type of TYPES) await products[type].addPolicy('reader');
  });
  afterAll(() => Promise.all(Object.values(products).map(({ agent }) => agent.stop())));
  return products;
}
