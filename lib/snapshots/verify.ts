// Proves that a snapshot comes back: an empty server loads it, and lets in the credential that was saved with it.

import * as z from 'zod';
import { consulDialect } from '../clients/consul/dialect.ts';
import { HttpClient, type HttpReader } from '../clients/http/client.ts';
import { Connection } from '../clients/http/connection.ts';
import { tolerate, type Query } from '../clients/http/request.ts';
import { routeTo } from '../clients/http/route.ts';
import { nomadDialect } from '../clients/nomad/dialect.ts';
import { EVERYWHERE } from '../clients/nomad/namespaces.ts';
import { readVariable } from '../clients/nomad/variables.ts';
import { SECOND } from '../core/clock.ts';
import { messageOf, StewardError } from '../core/errors.ts';
import { poll, retry } from '../core/retry.ts';
import { Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { issuerOf } from '../tokens/issuers.ts';
import { requireWayIn } from './credential.ts';
import type { Snapshot } from './layout.ts';
import { requireWhole, sendSnapshot } from './send.ts';
import type { SnapshotStore } from './store.ts';

/** A server loads its tokens and keys just after it has answered. */
const LOADING_PATIENCE = 10 * SECOND;

/** An empty server, with a management token. */
export interface ThrowawayServer {
  readonly address: string;
  readonly token: string;
  stop(): Promise<void>;
}

export interface Verified {
  /** How many it holds of each thing, such as `jobs`. */
  readonly holds: Record<string, number>;
  readonly warnings: string[];
}

const ACLS = { policies: ['/v1/acl/policies'], roles: ['/v1/acl/roles'] } as const;

/** Consul's nodes and services are left out, since a server that cannot see their agents drops them at once. */
const LISTS: Record<Cluster['type'], Record<string, readonly [path: string, query?: Query]>> = {
  nomad: {
    jobs: ['/v1/jobs', EVERYWHERE],
    variables: ['/v1/vars', EVERYWHERE],
    namespaces: ['/v1/namespaces'],
    nodes: ['/v1/nodes'],
    hostVolumes: ['/v1/volumes', { ...EVERYWHERE, type: 'host' }],
    csiVolumes: ['/v1/volumes', { ...EVERYWHERE, type: 'csi' }],
    ...ACLS,
  },
  consul: { keys: ['/v1/kv/', { keys: true }], ...ACLS },
};

async function countContents(client: HttpReader, type: Cluster['type']): Promise<Verified['holds']> {
  const counts = Object.entries(LISTS[type]).map(async ([name, [path, query]]) => {
    // Consul's answer when it has no keys.
    const items = await client.list(path, z.unknown(), () => true, query).catch(tolerate(404));
    return [name, items?.length ?? 0] as const;
  });
  return Object.fromEntries(await Promise.all(counts));
}

/** Consul puts back the token that a server is configured with, which the snapshot does not hold. */
async function countTokens(client: HttpReader, asServer: HttpReader, type: Cluster['type']): Promise<number> {
  const accessors = await client.list(
    '/v1/acl/tokens',
    z.object({ AccessorID: z.string() }),
    (one) => one.AccessorID,
  );
  const own = await issuerOf({ type }).self(asServer);
  return accessors.filter((accessor) => accessor !== own?.accessor).length;
}

/** Nomad's keys are in the snapshot, unless a KMS wraps them. The throwaway server is configured with none. */
async function warnOfLockedVariables(reader: Reader, nomad: HttpReader): Promise<string[]> {
  const listed = z.object({ Namespace: z.string(), Path: z.string() });
  const [first] = await nomad.list('/v1/vars', listed, (one) => one, { ...EVERYWHERE, per_page: 1 });
  if (!first) return [];
  const read = (): Promise<unknown> => readVariable(nomad, { namespace: first.Namespace, path: first.Path });
  return retry(reader, LOADING_PATIENCE, read, () => true).then(
    () => [],
    (error: unknown) => [
      `The snapshot alone does not decrypt its variables. Servers need the same \`keyring\` block to restore it or, before Nomad 1.9, the same keystore. ${messageOf(error)}`,
    ],
  );
}

export async function verifySnapshot(
  reader: Reader,
  cluster: Cluster,
  store: SnapshotStore,
  snapshot: Snapshot,
  startServer: (type: Cluster['type']) => Promise<ThrowawayServer>,
): Promise<Verified> {
  const credential = await store.credentialOf(snapshot);
  const { type, secret_id: saved } = credential;
  requireWayIn(snapshot, credential, reader.clock.now());
  await requireWhole(store, snapshot);

  const server = await startServer(type);
  const { address } = server;
  // With nothing of the cluster's own settings, and no proxy from the shell.
  const route = routeTo(address, undefined, {});
  const connection = new Connection({
    cluster: 'The throwaway server',
    address,
    route,
    headers: {},
    tls: {},
  });
  const dialect = type === 'nomad' ? nomadDialect(undefined) : consulDialect;
  const clientOf = (token: Sensitive): HttpClient => new HttpClient(connection, dialect, token, reader);
  const asServer = clientOf(new Sensitive(server.token));
  try {
    await sendSnapshot(asServer, type, store, snapshot).catch((error: unknown) => {
      throw new StewardError('broken-snapshot', messageOf(error), {
        remedy: `A server may not load what a later version or another edition saved, so put the \`${type}\` that ${cluster.name} runs first on PATH.`,
      });
    });
    const client = clientOf(saved);
    if (!(await poll(reader, LOADING_PATIENCE, () => issuerOf({ type }).self(client)))) {
      throw new StewardError(
        'locked-snapshot',
        `The credential that was saved with ${snapshot.id} is refused in it`,
        {
          remedy: 'A restore of it would lock Steward out. Choose another snapshot.',
        },
      );
    }
    const warnings = type === 'nomad' ? await warnOfLockedVariables(reader, client) : [];
    const tokens = await countTokens(client, asServer, type);
    return { holds: { ...(await countContents(client, type)), tokens }, warnings };
  } finally {
    await connection.close();
    await server.stop();
  }
}
