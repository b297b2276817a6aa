import pMap from 'p-map';
import { asWritten } from '../acl/import.ts';
import { MAX_CONNECTIONS } from '../clients/http/connection.ts';
import type { TokenEntry } from '../clients/token-directory.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { CREDENTIAL } from '../manifest/declared-tokens.ts';
import { DEFAULT_ROTATION } from '../manifest/rotation.ts';
import type { Run } from '../run/run.ts';
import { formatDuration } from '../values/durations.ts';
import type { Reference } from '../values/references.ts';
import { classOf, directoryOf, inUseChecker } from './directory.ts';
import { findCopies, type Copies } from './token-copies.ts';

const LONGEST_KEY = 32;

export interface TokenImportOptions {
  /** The start of the names of the secrets to search. */
  readonly secrets: string | undefined;
  /** The tokens in the operator's own environment. */
  readonly exported: readonly Reference[];
}

/** Makes keys from tokens' names. A key names a new secret, which must not be one that exists. */
function keyMaker(isSecret: (key: string) => boolean): (name: string) => string {
  const taken = new Set([CREDENTIAL, 'anonymous']);
  const twins = new Map<string, number>();
  return (name) => {
    const words = name
      .normalize('NFKD')
      .replaceAll(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? ['token'];
    const stem = words.join('-').slice(0, LONGEST_KEY).replace(/-$/, '');
    let [key, count] = [stem, twins.get(stem) ?? 1];
    while (taken.has(key) || isSecret(key)) key = `${stem}-${++count}`;
    taken.add(key);
    twins.set(stem, count);
    return key;
  };
}

async function importTokensOf(
  run: Run,
  cluster: Cluster,
  copies: Copies,
  isInUse: (secret: Sensitive) => boolean,
): Promise<Record<string, object>> {
  const directory = await directoryOf(run, cluster);
  const isWanted = (token: TokenEntry): boolean => classOf(run, token) === 'hand-made' && !token.retiredAt;
  const listed = await directory.list((token) => (isWanted(token) ? token : undefined));
  const tokens = await pMap(
    listed.toSorted((a, b) => a.createdAt - b.createdAt),
    async (token) => ({ ...token, secret: await directory.secretOf(token) }),
    { concurrency: MAX_CONNECTIONS },
  );

  const keyFor = keyMaker((key) => copies.secretNames.has(`${run.manifest.name}/${cluster.name}/${key}`));
  const declared: Record<string, object> = {};
  for (const { accessor, name, secret, declaration, hasLostGrant } of tokens) {
    const warn = (text: string): void =>
      run.log.warn(`${cluster.name}: the token ${accessor} "${name}" ${text}`);
    if (isInUse(secret)) warn('is left out, since you or Steward act as it.');
    else if (!declaration) warn('is left out, since it has no grant that a manifest could declare.');
    else {
      const key = keyFor(name);
      const found = copies.of(secret);
      const deliver = found.flatMap(({ delivery }) => delivery ?? []);
      declared[key] = asWritten({ ...declaration, deliver }, () => undefined);
      if (hasLostGrant) warn('names a policy or a role that is gone.');
      if (found.length === 0)
        warn(`was found nowhere. Point its consumers at the secret of ${key}, or remove that.`);
      for (const { place } of found.filter(({ delivery }) => !delivery))
        warn(`is part of ${place}, which no delivery can write. Its reader stays on the old token.`);
    }
  }
  return declared;
}

/** Searches once, and gives the means to declare each cluster's hand-made tokens, delivered to wherever they are kept. */
export async function prepareTokenImport(
  run: Run,
  clusters: readonly Cluster[],
  { secrets, exported }: TokenImportOptions,
): Promise<(cluster: Cluster) => Promise<Record<string, object>>> {
  const [copies, isInUse] = await Promise.all([
    findCopies(run, clusters, secrets),
    inUseChecker(run, exported),
  ]);
  run.log.warn(
    `Once these tokens rotate, each consumer must read its secret or variable again within the grace (${formatDuration(DEFAULT_ROTATION.grace)}). One that reads it only when it starts will be refused.`,
  );
  return (cluster) => importTokensOf(run, cluster, copies, isInUse);
}
