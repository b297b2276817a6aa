// What is Steward's. A rotation replaces no value of anyone else's (O1), and no token of another manifest or cluster (R3).

import { isDeepStrictEqual } from 'node:util';
import { refersTo } from '../clients/aws/secret-arn.ts';
import type { Secret } from '../clients/aws/secrets.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { Manifest } from '../manifest/cluster.ts';
import { credentialToken, declaredTokens, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { locate, mintedElsewhere } from '../run/origin.ts';
import type { Reader } from '../run/run.ts';
import { inSecretsManager } from '../values/references.ts';
import {
  foreignFields,
  holdsNothing,
  isStewardsJson,
  parseStoredToken,
  tokenIn,
} from '../values/stored-token.ts';
import { isTokenShaped } from '../values/token-shape.ts';
import { grantsOf, listMarked, logInAs, logInAsStored, tenancyOf, type ListedToken } from './issuers.ts';
import { minterOf, readMarker, tagOf, type MarkedToken } from './marker.ts';

const STEWARDS_FUNCTION = /:function:steward-[\w-]+-rotate-token(:|$)/;

/** A secret that is about to be written. */
export interface Replacement {
  readonly token: DeclaredToken;
  readonly secret: Secret;
  readonly value: Sensitive | undefined;
  /** The cluster's marked tokens, if they have been listed already. */
  readonly listed?: readonly MarkedToken[];
}

/** Why a secret's value may not be replaced, if it may not. */
export type FindRefusal = (reader: Reader, replacement: Replacement) => Promise<StewardError | undefined>;

/** The token in a value, if it is shaped like one. Anything else may be a password, and goes to no cluster. */
export function tokenShapedIn(value: Sensitive | undefined): Sensitive | undefined {
  const token = value && tokenIn(value);
  return token && isTokenShaped(token.reveal()) ? token : undefined;
}

/** As `tokenShapedIn`, for a value that no rotation wrote. */
export const handMadeTokenIn = (value: Sensitive | undefined): Sensitive | undefined =>
  value && !parseStoredToken(value) ? tokenShapedIn(value) : undefined;

async function wasMintedFor(reader: Reader, { token, secret, listed }: Replacement): Promise<boolean> {
  const tokens = listed ?? (await listMarked(reader, token.cluster, tenancyOf(token)));
  return tokens.some((one) => one.secret.arn === secret.arn);
}

/** Why a value that is not Steward's JSON may not be replaced, if it may not. */
async function whyForeign(
  reader: Reader,
  replacement: Replacement,
  value: Sensitive,
): Promise<string | undefined> {
  const { token } = replacement;
  const foreign = `a value that is neither Steward's nor a token of ${token.cluster.name}`;
  if (holdsNothing(value)) return undefined;
  if (foreignFields(value).length > 0) return foreign;

  // An old Consul's first token may be any text, and a run sends its credential to the cluster in any case.
  const isInUse = token.isCredential && inSecretsManager(token.cluster.credential);
  const held = isInUse ? tokenIn(value) : tokenShapedIn(value);
  const works = held && (await logInAs(reader, token.cluster, held));
  if ((works && token.isCredential) || (await wasMintedFor(reader, replacement))) return undefined;
  return works ? 'a hand-made token, whose readers would not understand JSON' : foreign;
}

/** Whether a secret has, or once had, Steward's rotation function. */
export const isDeployed = ({ rotationFunction = '' }: Secret): boolean =>
  STEWARDS_FUNCTION.test(rotationFunction);

/** A credential may be shared, and a token whose grace is running has been given up. */
export function isAnothers(
  { manifest }: Pick<Reader, 'manifest'>,
  token: DeclaredToken,
  held: MarkedToken,
): boolean {
  if (token.isCredential || held.graceEnds !== undefined) return false;
  if (held.manifest !== manifest.name) return true;
  // With the declared grants, it may be this manifest's from before its credential moved.
  const hasOtherTag = held.tag !== undefined && held.tag !== tagOf(token.cluster);
  return hasOtherTag && !isDeepStrictEqual(held.grants, grantsOf(token));
}

async function whyAnothers(
  reader: Reader,
  { token }: Replacement,
  value: Sensitive,
): Promise<string | undefined> {
  const stored = parseStoredToken(value);
  if (!stored || token.isCredential || stored.minted_by === minterOf(reader.manifest.name, token))
    return undefined;
  const self = await logInAsStored(reader, token.cluster, stored);
  const held = self && readMarker(self);
  if (!held || !isAnothers(reader, token, held)) return undefined;
  return `a live token of ${held.manifest === reader.manifest.name ? 'another manifest named' : 'the manifest'} ${held.manifest}`;
}

const howToOverwrite = ({ id, isCredential, cluster }: DeclaredToken): string =>
  `run \`steward ${isCredential ? `init ${cluster.name}` : `rotate ${id}`} --overwrite\`.`;

/** O1: why the value is not this manifest's to replace, if it is not. */
export async function findOtherOwner(
  reader: Reader,
  replacement: Replacement,
): Promise<StewardError | undefined> {
  const { token, secret, value } = replacement;
  if (!value) return undefined;
  const others = token.isCredential && !isStewardsJson(value) ? foreignFields(value) : [];
  if (others.length > 0) {
    const message = `${secret.name} also holds ${others.join(', ')}, which a rotation would erase`;
    return new StewardError('shared-secret', message, { remedy: 'Give the credential a secret of its own.' });
  }
  const what = await (isStewardsJson(value) ? whyAnothers : whyForeign)(reader, replacement, value);
  if (!what) return undefined;
  const remedy = token.isCredential
    ? 'Give the credential a secret of its own.'
    : 'Give the token a secret of its own, and use `deliver` to copy it where it is read.';
  return new StewardError('foreign-secret', `${secret.name} holds ${what}, and was left as it is`, {
    remedy: `${remedy} If nothing needs that value, ${howToOverwrite(token)}`,
  });
}

/** O2: why the value seems to be another cluster's token, if it does. */
async function findOtherCluster(reader: Reader, replacement: Replacement): Promise<StewardError | undefined> {
  const { token, secret, value } = replacement;
  const { cluster } = token;
  const stored = value && parseStoredToken(value);
  if (!stored) return undefined;
  const elsewhere = mintedElsewhere(cluster, stored);
  if (!elsewhere && !cluster.via) return undefined;
  if (await logInAsStored(reader, cluster, stored)) return undefined;

  // A tunnel may lead anywhere, so the cluster at its end must show that it is the right one.
  const unlessDenied = (error: unknown): Promise<false> =>
    hasCode(error, 'denied') ? Promise.resolve(false) : Promise.reject(error);
  if (!elsewhere && (await wasMintedFor(reader, replacement).catch(unlessDenied))) return undefined;
  return new StewardError(
    'other-cluster',
    `${secret.name} holds a token of ${elsewhere ?? stored.address}, which the cluster at ${locate(cluster, cluster.via)} does not know`,
    {
      remedy: `Check the address and region, and your shell's variables. If the cluster has moved or was rebuilt, ${howToOverwrite(token)}`,
    },
  );
}

export const findRefusal: FindRefusal = async (reader, replacement) =>
  (await findOtherCluster(reader, replacement)) ?? findOtherOwner(reader, replacement);

export const isLikeCredential = ({
  cluster,
  grants,
  expiresAt,
}: Pick<ListedToken, 'cluster' | 'grants' | 'expiresAt'>): boolean =>
  expiresAt === undefined && isDeepStrictEqual(grants, grantsOf(credentialToken(cluster, '')));

/** A marker with no grace may be from before there were tags. */
const isUntagged = ({ tag, grace }: MarkedToken): boolean => tag === undefined && grace === undefined;

/** Whether this manifest minted a token, and not one of its name in another AWS account or with another credential. */
export const isMintedHere = ({ manifest }: Reader, here: string | undefined, token: MarkedToken): boolean =>
  token.manifest === manifest.name &&
  (here === undefined || token.secret.accountRegion === here) &&
  (isUntagged(token) || manifest.clusters.some((cluster) => tagOf(cluster) === token.tag));

/** Tells whether a token's secret is that of a declared token, or of a credential. */
export function isNamedIn(manifest: Manifest): (token: MarkedToken) => boolean {
  const credentials = manifest.clusters.map(({ credential }) => credential).filter(inSecretsManager);
  const named = new Set([...declaredTokens(manifest), ...credentials].map(({ secret }) => secret));
  const arns = [...named].filter((id) => id.startsWith('arn:'));
  return ({ secret }) => named.has(secret.name) || arns.some((id) => refersTo(id, secret.arn));
}

/** Whether an earlier credential is this manifest's to end. Another that shares the secret may be rotating it, with a grace. */
export const isLeftToInit = (
  { manifest }: Reader,
  earlier: MarkedToken,
  current: MarkedToken | undefined,
): boolean => earlier.manifest === manifest.name || earlier.manifest !== current?.manifest;
