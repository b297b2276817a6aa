import { parseSecretArn, secretNameOf, type SecretArn } from '../clients/aws/secret-arn.ts';
import type { IssuedToken } from '../clients/issuer.ts';
import { SECOND } from '../core/clock.ts';
import { digest } from '../core/digest.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { inSecretsManager } from '../values/references.ts';

/**
 * Format 1 of the text that ties a token to its secret, so that a sweep finds it whatever was lost on the way (T3):
 *
 *     steward/1 <manifest name>[.<tag>] <secret ARN> <version> <version it replaces> <settings><timing>
 *
 * Each of the last three fields has 12 characters, which keeps the whole within the 256 bytes of a Nomad token's name.
 * The timing is `g` and the token's grace or, once that is running, `u` and its end as the token's age: seconds, in
 * base 36. A marker with no timing has 12 characters of settings.
 */
const MARKER = /steward\/1 ([^\s.]+)(?:\.(\w+))? (\S+) (\w{12}) (\w{12}) (\w{12})/;
const TIMED = /^(\w{5})([gu])(\w{6})$/;
const SETTINGS_LENGTH = 5;

export interface MarkedToken extends IssuedToken {
  /** The name of the manifest that minted it. */
  readonly manifest: string;
  readonly tag: string | undefined;
  readonly secret: SecretArn & { readonly arn: string };
  readonly version: string;
  readonly replaces: string;
  readonly settings: string;
  /** The grace that it was minted with, for when its declaration is gone. */
  readonly grace: number | undefined;
  /** Set by a sweep that has found it in no declared place. */
  readonly graceEnds: number | undefined;
}

export type Timing = { readonly grace: number } | { readonly graceEnds: number };

const MARKER_PREFIX = 'steward/1 ';

export const versionDigest = (version: string | undefined): string => digest(version ?? null);

/** Tells manifests of one name apart, by what a rename of a cluster keeps: the secret of its credential. */
export const tagOf = ({ credential }: Pick<Cluster, 'credential'>): string | undefined =>
  inSecretsManager(credential) ? digest(secretNameOf(credential.secret), 4) : undefined;

/** The manifest that mints a token, as its marker names it. `init` mints a credential while it acts as a person. */
export function minterOf(steward: string, { cluster, secret, isCredential }: DeclaredToken): string {
  const tag = tagOf(isCredential ? { credential: { secret } } : cluster);
  return tag ? `${steward}.${tag}` : steward;
}

/** The settings whose change calls for a new token. Grants are not among them, since the cluster reports those. */
function settingsOf({ type, cluster, spec }: DeclaredToken): unknown[] {
  const consul = type === 'consul' ? [spec.description, spec.namespace, spec.partition] : [];
  return [cluster.address, spec.expirationTtl, ...consul];
}

/** Not the words that plans show, since a change of those would replace every token that is delivered. */
const placesOf = ({ spec }: DeclaredToken): string[] =>
  spec.deliver
    .map(({ key, spec: place }) => `${key} ${JSON.stringify(place)}`.replaceAll('"', ''))
    .toSorted();

export const settingsDigest = (token: DeclaredToken): string =>
  digest([...settingsOf(token), ...placesOf(token)], SETTINGS_LENGTH);

/** A marker with no timing says nothing of deliveries. */
export const hasSettingsOf = (token: DeclaredToken, { settings }: MarkedToken): boolean =>
  settings === (settings.length === SETTINGS_LENGTH ? settingsDigest(token) : digest(settingsOf(token)));

const toSeconds = (ms: number): string =>
  Math.ceil(Math.max(ms, 0) / SECOND)
    .toString(36)
    .padStart(6, '0');

export function markerFor(
  steward: string,
  token: DeclaredToken,
  secret: { readonly arn: string; readonly current: string | undefined },
  version: string,
): string {
  const settings = `${settingsDigest(token)}g${toSeconds(token.spec.rotation.grace)}`;
  const fields = [secret.arn, versionDigest(version), versionDigest(secret.current), settings];
  return MARKER_PREFIX + [minterOf(steward, token), ...fields].join(' ');
}

/** A token's name or description, with another timing in its marker. */
export function withTiming(text: string, token: MarkedToken, timing: Timing): string {
  const written =
    'grace' in timing ? `g${toSeconds(timing.grace)}` : `u${toSeconds(timing.graceEnds - token.createdAt)}`;
  return text.replace(MARKER, (marker) => marker.slice(0, -written.length) + written);
}

/** A token's name or description, with `name` in place of its marker and of the seal that Consul's has. */
export const withoutMarker = (text: string, name: string): string =>
  text.replace(new RegExp(`\\[?${MARKER.source}( \\w{8}])?`), () => name);

/** Nothing, for a token that Steward did not mint. */
export function readMarker(token: IssuedToken): MarkedToken | undefined {
  const [marker, manifest = '', tag, arn = '', version = '', replaces = '', last = ''] =
    MARKER.exec(token.marker) ?? [];
  const secret = parseSecretArn(arn);
  // A note may have been added to a token of Steward's. One that was made with a note in its name is a person's copy.
  if (!secret || (marker !== token.marker && !token.wasEdited)) return undefined;
  const [, settings = last, letter, seconds = ''] = TIMED.exec(last) ?? [];
  const time = Number.parseInt(seconds, 36) * SECOND;
  return {
    ...token,
    manifest,
    tag,
    secret: { ...secret, arn },
    version,
    replaces,
    settings,
    grace: letter === 'g' ? time : undefined,
    graceEnds: letter === 'u' ? token.createdAt + time : undefined,
  };
}

/** The name of the manifest that minted a token with this name or description, if one did. */
export const manifestInMarker = (text: string): string | undefined => MARKER.exec(text)?.[1];
