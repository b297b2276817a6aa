// What a sweep reads before it decides. Nothing here throws: what cannot be read is a failure in the inventory (S2).

import { accountRegionOf, secretNameOf } from '../../clients/aws/secret-arn.ts';
import type { IssuedToken, Onlooker } from '../../clients/issuer.ts';
import { hasCode } from '../../core/errors.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import { distinct, groupBy } from '../../core/group-by.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import {
  declaredTokens,
  isUnscheduled,
  subjectOfToken,
  unscheduledCredentials,
  type DeclaredToken,
} from '../../manifest/declared-tokens.ts';
import { settleEach } from '../../run/each.ts';
import type { Reader } from '../../run/run.ts';
import { inSecretsManager } from '../../values/references.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import { listMinted, logInAs, tenancyOf, type ListedToken, type Minted } from '../issuers.ts';
import { missingLinksIn } from '../links.ts';
import { isMintedHere, type FindRefusal } from '../ownership.ts';
import { belongsTo } from '../revocation.ts';
import { secretOf } from '../secret.ts';
import { observe, type Observation } from './observation.ts';
import { whyRotate } from './rules.ts';

export interface Secrets {
  /** Each declared token, with its secret or why that cannot be had. */
  readonly tokens: readonly Observation[];
  /** The AWS account and region of this run, if anything shows them. */
  readonly here: string | undefined;
}

export interface TokenInventory {
  readonly cluster: Cluster;
  readonly here: string | undefined;
  readonly declared: readonly DeclaredToken[];
  /** Those, and the credential if this manifest minted it. */
  readonly tokens: readonly Observation[];
  /** Every marked token of the cluster, by the name of its secret. */
  readonly bySecretName: ReadonlyMap<string, readonly ListedToken[]>;
  /** Those that `steward login` issued are among these. */
  readonly unmarked: readonly IssuedToken[];
  /** The accessor of the token that this run acts as. */
  readonly inUse: () => Promise<string | undefined>;
  readonly failures: readonly Failure[];
}

export function withFailure(observed: Observation, failure: Failure): Observation {
  const isMissing = failure.code === 'missing-secret' || failure.code === 'deleted-secret';
  return { ...observed, obstacle: { state: isMissing ? 'missing' : 'unknown', failure } };
}

/** The ARN of a credential's secret that the manifest gives by name. */
async function arnOfCredential(
  { references }: Reader,
  clusters: readonly Cluster[],
): Promise<string | undefined> {
  const credentials = clusters.map(({ credential }) => credential).filter(inSecretsManager);
  const named = credentials.find(({ secret }) => !secret.includes(':'));
  return named && (await references.resolve(named).catch(() => undefined))?.from?.arn;
}

/** The credentials that have no schedule, and that some manifest minted. Of clusters that share one, the first has it. */
async function mintedCredentials(
  { manifest, references }: Reader,
  clusters: readonly Cluster[],
): Promise<DeclaredToken[]> {
  const all = [...declaredTokens(manifest), ...unscheduledCredentials(manifest)];
  const credentials = distinct(all, ({ secret }) => secretNameOf(secret)).filter(
    (token) => isUnscheduled(token) && clusters.includes(token.cluster),
  );
  // One that cannot be read fails the listing of its cluster.
  const values = await Promise.all(
    credentials.map(({ secret }) => references.resolve({ secret }).catch(() => undefined)),
  );
  return credentials.filter((_, index) => values[index] && parseStoredToken(values[index].value));
}

/** `ownArn` is that of anything in this run's account and region. A secret that was found by its name is there too. */
export async function describeSecrets(
  reader: Reader,
  clusters: readonly Cluster[],
  ownArn?: string,
): Promise<Secrets> {
  const declared = [
    ...declaredTokens({ ...reader.manifest, clusters }),
    ...(await mintedCredentials(reader, clusters)),
  ];
  const described = await settleEach(reader, declared, subjectOfToken, (token) => secretOf(reader, token));
  const tokens = described.map(({ item: token, result: secret, failure }) =>
    failure ? withFailure({ token, listed: [] }, failure) : { token, secret, listed: [] },
  );
  const arn =
    ownArn ??
    tokens.find(({ token, secret }) => token.secret === secret?.name)?.secret?.arn ??
    (await arnOfCredential(reader, clusters));
  return { tokens, here: arn && accountRegionOf(arn) };
}

/** A cluster that declares no token may have a credential that cannot manage any, and so never minted one. */
async function listIfAllowed(
  reader: Reader,
  cluster: Cluster,
  onlooker: Onlooker,
): Promise<Minted | undefined> {
  if (!cluster.credential) return undefined;
  return listMinted(reader, cluster, {}, onlooker).catch(async (error: unknown) => {
    if (hasCode(error, 'denied') && (await logInAs(reader, cluster))) return undefined;
    throw error;
  });
}

const tenancyKey = (token: DeclaredToken): string => JSON.stringify(tenancyOf(token));

/** Comes after `describeSecrets`: whatever a secret names as current was then minted before the list was made. */
export async function takeInventory(
  reader: Reader,
  cluster: Cluster,
  { here, ...secrets }: Secrets,
  findRefusal: FindRefusal,
  onlooker: Onlooker = {},
): Promise<TokenInventory> {
  const declared = secrets.tokens.filter(({ token }) => token.cluster.name === cluster.name);
  // Once, and once more for each Consul namespace or partition that a token names.
  const tenancies = distinct([{}, ...declared.map(({ token }) => tenancyOf(token))]);
  const lists = await settleEach(
    reader,
    tenancies,
    () => inCluster(cluster),
    (tenancy) =>
      declared.length > 0
        ? listMinted(reader, cluster, tenancy, onlooker)
        : listIfAllowed(reader, cluster, onlooker),
  );
  const unlisted = new Map(lists.map(({ item, failure }) => [JSON.stringify(item), failure]));
  const all = distinct(
    lists.flatMap(({ result }) => result?.marked ?? []),
    ({ accessor }) => accessor,
  );
  const bySecretName = groupBy(all, ({ secret }) => secret.name);
  const findMissing = missingLinksIn(reader);

  function listedFor({ token, secret }: Observation): ListedToken[] {
    const namesakes = bySecretName.get(secret?.name ?? token.secret) ?? [];
    if (secret) return namesakes.filter((one) => belongsTo(secret, one));
    return namesakes.filter((one) => isMintedHere(reader, here, one));
  }

  async function complete(described: Observation): Promise<Observation> {
    const { token, secret, obstacle } = described;
    const failure = unlisted.get(tenancyKey(token));
    if (failure) return obstacle ? described : withFailure(described, failure);
    const listed = { ...described, listed: listedFor(described) };
    const observed = secret ? await observe(reader, { ...listed, secret }, findMissing, findRefusal) : listed;
    const isToBeMinted = whyRotate(observed, reader.secrets.now()) !== undefined;
    return isToBeMinted ? { ...observed, missing: await findMissing(token) } : observed;
  }

  const completed = await settleEach(reader, declared, ({ token }) => subjectOfToken(token), complete);
  const tokens = completed.map(({ item, result, failure }) =>
    failure ? withFailure(item, failure) : result,
  );
  // A credential that a person supplied, or another manifest minted, is theirs to replace.
  const isCovered = ({ token, secret, current }: Observation): boolean =>
    !isUnscheduled(token) || !secret || (current !== undefined && isMintedHere(reader, here, current));
  let self: ReturnType<typeof logInAs> | undefined;
  return {
    cluster,
    here,
    declared: declared.map(({ token }) => token).filter((token) => !isUnscheduled(token)),
    tokens: tokens.filter(isCovered),
    bySecretName,
    unmarked: distinct(
      lists.flatMap(({ result }) => result?.unmarked ?? []),
      ({ accessor }) => accessor,
    ),
    inUse: async () => (await (self ??= logInAs(reader, cluster)))?.accessor,
    failures: lists.flatMap(({ failure }) => failure ?? []),
  };
}
