import { expect, onTestFinished } from 'vitest';
import { accountRegionOf } from '../../lib/clients/aws/secret-arn.ts';
import { writeIssuedMarker } from '../../lib/logins/issued-marker.ts';
import { planRestore } from '../../lib/snapshots/restore/plan.ts';
import { restore } from '../../lib/snapshots/restore/restore.ts';
import { issuedTag } from '../../lib/tokens/issued.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { productOf, type Product } from '../tokens/products.ts';
import { startSavedEstate } from './estate.ts';

/** A cluster of a test's own, whose servers can be replaced by empty ones. `api` goes on acting as the first token. */
export async function startCluster(type: Product['type'], options: any = {}) {
  let servers: any = await (type === 'nomad' ? startNomad(options) : startConsul(options));
  onTestFinished(() => servers.stop());
  const { token } = servers;
  const api = (method, path, body, as = token) => servers.api(method, path, body, as);
  const product = productOf(type, { address: () => servers.address, token, api });
  await product.addPolicy('reader');
  return {
    ...product,
    servers: () => servers,
    /** With `bootstrap`, it gives the management token that the new servers then have. */
    async rebuild({ bootstrap = false } = {}): Promise<string> {
      if (type === 'nomad') {
        await servers.rebuild();
        return bootstrap ? servers.bootstrap() : '';
      }
      await servers.stop();
      servers = await startConsul({ bootstrap });
      return servers.token;
    },
    write: (key: string, value: string) =>
      type === 'nomad'
        ? api('PUT', `/v1/var/${key}`, { Items: { value } })
        : api('PUT', `/v1/kv/${key}`, value),
    read: async (key: string): Promise<string> =>
      type === 'nomad'
        ? (await api('GET', `/v1/var/${key}`, undefined)).Items.value
        : JSON.parse(atob((await api('GET', `/v1/kv/${key}`, undefined))[0].Value)),
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** An estate whose credential and tokens Steward has minted. */
export async function startRestorable(cluster: Cluster, declared: any = {}) {
  const estate = await startSavedEstate(cluster, declared);
  await estate.init();
  return {
    ...estate,
    async restore({ ahead, onRun, ...request }: any = {}) {
      const { run, ...opened } = await estate.open({ ahead });
      onRun?.(run);
      try {
        return await restore(run, await planRestore(run, { ...opened, ...request }));
      } finally {
        await run.close();
      }
    },
    /** Rotates each token as after a leak. Gives the ones that this has revoked. */
    async revoke(...keys: string[]): Promise<string[]> {
      const old = keys.map((key) => estate.stored(key).secret_id);
      for (const key of keys) expect((await estate.rotate(key, { revokeOld: true })).failures).toEqual([]);
      return old;
    },
    /** A token as `steward login` issues it, under the entry `oncall`. */
    issue() {
      const marker = writeIssuedMarker({
        manifest: estate.name,
        tag: issuedTag(accountRegionOf(estate.describe('credential').ARN), { name: 'c' }),
        access: 'oncall',
        identity: '123456789012/OnCall/ann',
        requestId: 'r',
        reason: 'a test',
      });
      const [AccessorID, ExpirationTTL] = [crypto.randomUUID(), '30m'];
      if (cluster.type === 'nomad')
        return cluster.api('POST', '/v1/acl/token', {
          Name: marker,
          Type: 'client',
          Policies: ['reader'],
          ExpirationTTL,
        });
      const Description = `[${marker} ${AccessorID.slice(0, 8)}]`;
      return cluster.api('PUT', '/v1/acl/token', {
        AccessorID,
        Description,
        Policies: [{ Name: 'reader' }],
        ExpirationTTL,
      });
    },
  };
}

export const ON_CALL = {
  oncall: { awsRoles: ['arn:aws:iam::123456789012:role/OnCall'], policies: ['reader'], maxTtl: '1h' },
};

export const isRestore = ({ method, path }) => method === 'PUT' && path.endsWith('/snapshot');
