import { parseSecretArn, type SecretArn } from '../clients/aws/secret-arn.ts';
import type { IssuedToken } from '../clients/issuer.ts';
import { digest } from '../core/digest.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';

/**
 * Format 1 of the text that ties a token to its secret, so that a sweep finds it whatever was lost on the way (T3):
 *
 *     steward/1 <manifest name> <secret ARN> <version> <version it replaces> <settings>
 *
 * The last three are digests, which keeps the whole within the 256 bytes of a Nomad token's name.
 */
const MARKER = /steward\/1 (\S+) (\S+) (\w{12}) (\w{12}) (\w{12})/;

export interface MarkedToken extends IssuedToken {
  /** The name of the manifest that minted it. */
  readonly manifest: string;
  readonly secret: SecretArn & { readonly arn: string };
  readonly version: string;
  readonly replaces: string;
  readonly settings: string;
}

export const MARKER_PREFIX = 'steward/1 ';

export const versionDigest = (version: string | undefined): string => digest(version ?? null);

/** The settings whose change calls for a new token. Grants are not among them, since the cluster reports those. */
export function settingsDigest({ type, cluster, spec }: DeclaredToken): string {
  const consul = type === 'consul' ? [spec.description, spec.namespace, spec.partition] : [];
  return digest([cluster.address, spec.expirationTtl, ...consul]);
}

export function markerFor(
  steward: string,
  token: DeclaredToken,
  secret: { readonly arn: string; readonly current: string | undefined },
  version: string,
): string {
  const digests = [versionDigest(version), versionDigest(secret.current), settingsDigest(token)];
  return MARKER_PREFIX + [steward, secret.arn, ...digests].join(' ');
}

/** Nothing, for a token that Steward did not mint. */
export function readMarker(token: IssuedToken): MarkedToken | undefined {
  const [marker, manifest = '', arn = '', version = '', replaces = '', settings = ''] =
    MARKER.exec(token.marker) ?? [];
  const secret = parseSecretArn(arn);
  // A note may have been added to a token of Steward's. One that was made with a note in its name is a person's copy.
  if (!secret || (marker !== token.marker && !token.wasEdited)) return undefined;
  return { ...token, manifest, secret: { ...secret, arn }, version, replaces, settings };
}
