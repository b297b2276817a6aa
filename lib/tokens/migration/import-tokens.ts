import pMap from 'p-map';
import { refersTo } from '../../clients/aws/secret-arn.ts';
import { MAX_CONNECTIONS } from '../../clients/http/connection.ts';
import type { TokenDirectory, TokenEntry } from '../../clients/token-directory.ts';
import { StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { CREDENTIAL, declaredTokens } from '../../manifest/declared-tokens.ts';
import { DEFAULT_ROTATION } from '../../manifest/rotation.ts';
import type { Run } from '../../run/run.ts';
import { asWritten } from '../../sync/import.ts';
import { formatDuration } from '../../values/durations.ts';
import type { Reference } from '../../values/references.ts';
import { classOf, directoryOf, inUseChecker } from '../directory.ts';
import { readMarker } from '../marker.ts';
import { findCopies, type Copies } from './token-copies.ts';

const LONGEST_KEY = 32;

export interface TokenImportOptions {
  /** The start of the names of the secrets to search. */
  readonly secrets: string | undefined;
  /** The tokens in the operator's own environment. */
  readonly exported: readonly Reference[];
}

/** Makes keys from tokens' names. A key names a new secret, which must not be one that exists. */
function keyMaker(declared: readonly string[], isSecret: (key: string) => boolean): (name: string) => string {
  const taken = new Set([CREDENTIAL, 'anonymous', ...declared]);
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

/** A second import would print a manifest without the deliveries of the first, and their readers would be refused. */
async function refuseToDropDeliveries(
  run: Run,
  directory: TokenDirectory,
  minted: readonly TokenEntry[],
  copies: Copies,
): Promise<void> {
  const declared = declaredTokens(run.manifest);
  const isUndeclared = (token: TokenEntry): boolean =>
    !declared.some(({ secret }) => refersTo(secret, readMarker(token)?.secret.arn ?? ''));
  const secrets = await pMap(minted.filter(isUndeclared), (token) => directory.secretOf(token), {
    concurrency: MAX_CONNECTIONS,
  });
  const copy = secrets.flatMap((secret) => copies.of(secret)).find(({ delivery }) => delivery);
  if (!copy) return;
  throw new StewardError(
    'forbidden',
    `Steward already delivers a token to ${copy.place}, and this manifest does not declare it, so the import would end that delivery`,
    { remedy: 'Import with the manifest that does, into another file, and copy the new tokens over.' },
  );
}

async function importTokensOf(
  run: Run,
  cluster: Cluster,
  copies: Copies,
  isInUse: (secret: Sensitive) => boolean,
): Promise<Record<string, object>> {
  const directory = await directoryOf(run, cluster);
  const isWanted = (token: TokenEntry): boolean => classOf(run, token) === 'hand-made' && !token.retiredAt;
  const isMinted = (token: TokenEntry): boolean => classOf(run, token) === 'ours';
  const listed = await directory.list((token) => (isWanted(token) || isMinted(token) ? token : undefined));
  await refuseToDropDeliveries(run, directory, listed.filter(isMinted), copies);
  const tokens = await pMap(
    listed.filter(isWanted).toSorted((a, b) => a.createdAt - b.createdAt),
    async (token) => ({ ...token, secret: await directory.secretOf(token) }),
    { concurrency: MAX_CONNECTIONS },
  );

  const keys = Object.keys(cluster.tokens);
  if (keys.length > 0)
    run.log.warn(
      `${cluster.name}: the tokens that the manifest declares are not printed. Copy the new ones into it, and do not replace it.`,
    );
  const keyFor = keyMaker(keys, (key) =>
    copies.secretNames.has(`${run.manifest.name}/${cluster.name}/${key}`),
  );
  const declared: Record<string, object> = {};
  for (const { accessor, name, secret, declaration, hasLostGrant } of tokens) {
    const warn = (text: string): void =>
      run.log.warn(`${cluster.name}: the token ${accessor} ${JSON.stringify(name)} ${text}`);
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
  { secrets, exported }: TokenImportOptions,
): Promise<(cluster: Cluster) => Promise<Record<string, object>>> {
  const [copies, isInUse] = await Promise.all([findCopies(run, secrets), inUseChecker(run, exported)]);
  run.log.warn(
    `Once these tokens rotate, each consumer must read its secret or variable again within the grace (${formatDuration(DEFAULT_ROTATION.grace)}). One that reads it only when it starts will be refused.`,
  );
  return (cluster) => importTokensOf(run, cluster, copies, isInUse);
}
