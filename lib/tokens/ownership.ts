// What is Steward's. A rotation replaces no value of anyone else's (O1), and no token of another cluster's (O2).

import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { refersTo } from '../clients/aws/secret-arn.ts';
import type { Secret } from '../clients/aws/secrets.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { parseJson } from '../core/parse-json.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { credentialToken, declaredTokens, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Reader } from '../run/run.ts';
import { fieldsOf } from '../values/json-fields.ts';
import { inSecretsManager } from '../values/references.ts';
import { foreignFields, parseStoredToken, tokenIn, type StoredToken } from '../values/stored-token.ts';
import { isTokenShaped } from '../values/token-shape.ts';
import { grantsOf, listMarked, logInAs, tenancyOf } from './issuers.ts';
import { readMarker, type MarkedToken } from './marker.ts';

const STEWARDS_FUNCTION = /:function:steward-[\w-]+-rotate-token(:|$)/;
const structured = z.union([z.array(z.unknown()), z.looseObject({})]);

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

async function isStewards(reader: Reader, replacement: Replacement, value: Sensitive): Promise<boolean> {
  const { token, secret } = replacement;
  const hasOtherKeys = foreignFields(value).length > 0;
  const isEmpty = /^\s*(\{\s*\})?\s*$/.test(value.reveal());
  if (isEmpty || parseStoredToken(value) || (fieldsOf(value)?.format === 1 && !hasOtherKeys)) return true;

  // The CDK fills a new secret with random text.
  const isPlainText = !parseJson(structured, value.reveal().trim());
  if (isPlainText && STEWARDS_FUNCTION.test(secret.rotationFunction ?? '')) return true;

  // An old Consul's first token may be any text, and a run sends its credential to the cluster in any case.
  const isInUse = token.isCredential && inSecretsManager(token.cluster.credential);
  const held = isInUse ? tokenIn(value) : tokenShapedIn(value);
  if (held && !hasOtherKeys && (await logInAs(reader, token.cluster, held))) return true;
  return wasMintedFor(reader, replacement);
}

/** O1: why the value is not Steward's to replace, if it is not. */
export async function findOtherOwner(
  reader: Reader,
  replacement: Replacement,
): Promise<StewardError | undefined> {
  const { token, secret, value } = replacement;
  if (!value) return undefined;
  const others = token.isCredential ? foreignFields(value) : [];
  if (others.length > 0) {
    const message = `${secret.name} also holds ${others.join(', ')}, which a rotation would erase`;
    return new StewardError('shared-secret', message, { remedy: 'Give the credential a secret of its own.' });
  }
  if (await isStewards(reader, replacement, value)) return undefined;
  const remedy = token.isCredential
    ? 'Give the credential a secret of its own.'
    : 'Give the token a secret of its own, and use `deliver` to copy it into one key of this one.';
  return new StewardError(
    'foreign-secret',
    `${secret.name} holds a value that is neither Steward's nor a token of ${token.cluster.name}, and was left as it is`,
    { remedy: `${remedy} If nothing needs that value, pass --force.` },
  );
}

/** For a value that may be replaced, and in which someone has put keys of their own. */
export function warnOfLostKeys({ name }: Secret, value: Sensitive | undefined): string[] {
  const keys = value ? foreignFields(value) : [];
  if (keys.length === 0) return [];
  return [
    `${name} holds ${keys.join(', ')}, which a rotation erases. The value stays under AWSPREVIOUS until the rotation after that, so move what is needed to another secret.`,
  ];
}

const canonical = (address = ''): string =>
  URL.canParse(address) ? new URL(address).href.replace(/\/+$/, '') : address;

const placeOf = (address: string | undefined, region: string | undefined): string =>
  canonical(address) + (region ? ` (region ${region})` : '');

const regionOf = (cluster: Cluster): string | undefined =>
  cluster.type === 'nomad' ? cluster.region : undefined;

/** Where a token was minted, if that is not where the cluster is said to be. */
export function mintedElsewhere(cluster: Cluster, stored: StoredToken): string | undefined {
  const there = placeOf(stored.address, stored.region);
  const here = placeOf(cluster.address, regionOf(cluster));
  return there === here ? undefined : there;
}

/** O2: why the value seems to be another cluster's token, if it does. */
async function findOtherCluster(reader: Reader, replacement: Replacement): Promise<StewardError | undefined> {
  const { token, secret, value } = replacement;
  const { cluster } = token;
  const stored = value && parseStoredToken(value);
  if (!stored) return undefined;
  const elsewhere = mintedElsewhere(cluster, stored);
  if (!elsewhere && !cluster.via) return undefined;
  if ((await logInAs(reader, cluster, stored.secret_id))?.accessor === stored.accessor_id) return undefined;

  // A tunnel may lead anywhere, so the cluster at its end must show that it is the right one.
  const unlessDenied = (error: unknown): Promise<false> =>
    hasCode(error, 'denied') ? Promise.resolve(false) : Promise.reject(error);
  if (!elsewhere && (await wasMintedFor(reader, replacement).catch(unlessDenied))) return undefined;
  return new StewardError(
    'other-cluster',
    `${secret.name} holds a token of ${elsewhere ?? stored.address}, which the cluster at ${placeOf(cluster.via ?? cluster.address, regionOf(cluster))} does not know`,
    {
      remedy:
        "Check the address and region, and your shell's variables. If the cluster has moved or was rebuilt, pass --force.",
    },
  );
}

/** O1: another manifest may log in with what is there, and a lesser token in its place would lock that one out. */
async function findOtherCredential(
  reader: Reader,
  { token, secret, value }: Replacement,
): Promise<StewardError | undefined> {
  const { cluster } = token;
  const stored = value && parseStoredToken(value);
  const isLikeCredential = (grants: readonly string[]): boolean =>
    isDeepStrictEqual(grants, grantsOf(credentialToken(cluster, secret.name)));
  if (!stored || stored.expiration_time || isLikeCredential(grantsOf(token))) return undefined;

  const self = await logInAs(reader, cluster, stored.secret_id);
  const held = self && readMarker(self);
  if (!held || held.manifest === reader.manifest.name || !isLikeCredential(held.grants)) return undefined;
  return new StewardError(
    'foreign-secret',
    `${secret.name} holds what may be the credential of the manifest ${held.manifest}, and was left as it is`,
    { remedy: 'Give the token a secret of its own. If nothing needs that value, pass --force.' },
  );
}

export const findRefusal: FindRefusal = async (reader, replacement) =>
  (await findOtherCluster(reader, replacement)) ??
  (await findOtherOwner(reader, replacement)) ??
  findOtherCredential(reader, replacement);

/** Whether this manifest minted a token, in this AWS account and region as far as those are known. */
export const isMintedHere = ({ manifest }: Reader, here: string | undefined, token: MarkedToken): boolean =>
  token.manifest === manifest.name && (here === undefined || token.secret.accountRegion === here);

/** Tells whether this manifest minted a token for a secret that it no longer names. */
export function undeclaredIn(reader: Reader, here: string | undefined): (token: MarkedToken) => boolean {
  const credentials = reader.manifest.clusters.map(({ credential }) => credential).filter(inSecretsManager);
  const named = new Set([...declaredTokens(reader.manifest), ...credentials].map(({ secret }) => secret));
  const arns = [...named].filter((id) => id.startsWith('arn:'));
  const isNamed = ({ secret }: MarkedToken): boolean =>
    named.has(secret.name) || arns.some((id) => refersTo(id, secret.arn));
  return (token) => isMintedHere(reader, here, token) && !isNamed(token);
}

/** Whether an earlier credential is this manifest's to end. Another that shares the secret may be rotating it, with a grace. */
export const isLeftToInit = (
  { manifest }: Reader,
  earlier: MarkedToken,
  current: MarkedToken | undefined,
): boolean => earlier.manifest === manifest.name || earlier.manifest !== current?.manifest;
