/**
 * Format 1 of the text that says to whom `steward login` issued a token, and why:
 *
 *     steward-login/1 <manifest name>[.<tag>] <access> <account>/<role>/<session> <request id> "<reason>"
 *
 * It is the start of a Nomad token's name, and stands in brackets at the start of a Consul token's description.
 */
const MARKER = /^\[?steward-login\/1 ([\w-]+)(?:\.(\w+))? (\S+) (\d{12}\/[^\s/]+\/[^\s/]+) (\w+) "([^"]*)"/;

export const ISSUED_PREFIX = 'steward-login/1 ';

/** Nomad's limit on a name. Without its reason, the longest marker has 249 bytes. */
const MAX_BYTES = 256;
const CUT = '...';

export interface IssuedMarker {
  readonly manifest: string;
  /** Stands for the account, region and cluster that it was issued from. */
  readonly tag: string | undefined;
  /** The entry's key in its cluster's `access`. */
  readonly access: string;
  /** `ACCOUNT/ROLE/SESSION` */
  readonly identity: string;
  readonly requestId: string;
  /** In a marker it is one line, and may be cut short. */
  readonly reason: string;
}

/** Every marker, seal and note of Steward's needs one of these, so a reason without them can pass for none. */
const RESERVED = /[%"`/\\[\]{}]/g;
const escape = (character: string): string => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
const unescape = (text: string): string =>
  text.replace(/%(2[25F]|5[BCD]|60|7[BD])/g, (_, code: string) =>
    String.fromCharCode(Number.parseInt(code, 16)),
  );

function fitted(reason: string, room: number): string {
  const line = reason.replace(/[\p{C}\s]+/gu, ' ').trim();
  const characters = Array.from(line.slice(0, MAX_BYTES), (one) => one.replace(RESERVED, escape));
  const size = (): number => Buffer.byteLength(characters.join(''));
  if (size() <= room) return characters.join('');
  while (characters.length > 0 && size() + CUT.length > room) characters.pop();
  return characters.join('') + CUT;
}

export function writeIssuedMarker({
  manifest,
  tag,
  access,
  identity,
  requestId,
  reason,
}: IssuedMarker): string {
  const start =
    ISSUED_PREFIX + [tag ? `${manifest}.${tag}` : manifest, access, identity, requestId].join(' ');
  return `${start} "${fitted(reason, MAX_BYTES - Buffer.byteLength(`${start} ""`))}"`;
}

/** Nothing, for a token that `steward login` did not issue. */
export function readIssuedMarker(nameOrDescription: string): IssuedMarker | undefined {
  const [marker, manifest = '', tag, access = '', identity = '', requestId = '', reason = ''] =
    MARKER.exec(nameOrDescription) ?? [];
  return marker ? { manifest, tag, access, identity, requestId, reason: unescape(reason) } : undefined;
}
