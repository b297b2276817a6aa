import { consulDirectory } from '../clients/consul/token-directory.ts';
import { nomadDirectory } from '../clients/nomad/token-directory.ts';
import type { TokenDirectory, TokenEntry } from '../clients/token-directory.ts';
import { hasCode } from '../core/errors.ts';
import type { Sensitive } from '../core/sensitive.ts';
import { CREDENTIAL_KEYS, credentialAt, type Cluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { asIssued } from './issued.ts';
import { readMarker } from './marker.ts';

export const TOKEN_CLASSES = ['hand-made', 'other-manifest', 'ours', 'issued', 'built-in', 'login'] as const;
export type TokenClass = (typeof TOKEN_CLASSES)[number];

export async function directoryOf(run: Run, cluster: Cluster): Promise<TokenDirectory> {
  const client = await run.connect(cluster);
  return cluster.type === 'nomad' ? nomadDirectory(client, run.clock) : consulDirectory(client);
}

export function classOf({ manifest }: Pick<Run, 'manifest'>, token: TokenEntry): TokenClass {
  const minter = readMarker(token)?.manifest;
  if (minter) return minter === manifest.name ? 'ours' : 'other-manifest';
  if (token.isBuiltIn) return 'built-in';
  if (asIssued(token)) return 'issued';
  return token.authMethod ? 'login' : 'hand-made';
}

const credentialsOf = (cluster: Cluster): Reference[] =>
  CREDENTIAL_KEYS.flatMap((key) => credentialAt(cluster, key) ?? []);

/** Tells whether Steward or its operator acts as a token. They are compared here, so none is sent to another's cluster. */
export async function inUseChecker(
  { manifest, references }: Run,
  exported: readonly Reference[],
): Promise<(secret: Sensitive) => boolean> {
  const all = [...manifest.clusters.flatMap(credentialsOf), ...exported];
  // A credential whose secret holds no token yet cannot be in use.
  const isAbsent = (error: unknown): undefined | Promise<never> =>
    hasCode(error, 'unresolved') ? undefined : Promise.reject(error);
  const tokens = await Promise.all(all.map((one) => references.token(one).catch(isAbsent)));
  const inUse = new Set(tokens.map((token) => token?.reveal().toLowerCase()));
  return (secret) => inUse.has(secret.reveal().toLowerCase());
}
