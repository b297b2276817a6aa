import { STALE_READ_PATIENCE, type Secret, type SecretVersion } from '../clients/aws/secrets.ts';
import { StewardError } from '../core/errors.ts';
import { poll } from '../core/retry.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Reader } from '../run/run.ts';
import { parseStoredToken } from '../values/stored-token.ts';
import { logInAsStored } from './issuers.ts';
import { readMarker, type MarkedToken } from './marker.ts';
import { secretOf } from './secret.ts';

/** A secret's current token, just seen to work. Its `value` is the token alone. */
export interface VerifiedVersion extends SecretVersion {
  readonly token: MarkedToken;
}

/** The value of the version that `secret` names as current, which is the one that a rotation would replace. */
export async function readCurrent(
  reader: Reader,
  { arn, name, current }: Secret,
): Promise<Sensitive | undefined> {
  if (!current) return undefined;
  const latest = await reader.secrets.read(arn);
  if (latest?.version === current) return latest.value;
  const found = await poll(reader, STALE_READ_PATIENCE, () => reader.secrets.read(arn, current));
  if (found) return found.value;
  throw new StewardError('stale-read', `The current value of ${name} cannot be read yet`, {
    remedy: 'Run it again.',
  });
}

/** A secret's values, newest first, from `version` or the current one. Each of Steward's names the one that it replaced. */
export async function* historyOf(
  { secrets }: Reader,
  arn: string,
  version?: string,
): AsyncGenerator<Sensitive> {
  const seen = new Set<string>();
  let found = await secrets.read(arn, version);
  while (found && !seen.has(found.version)) {
    seen.add(found.version);
    yield found.value;
    const replaced = parseStoredToken(found.value)?.replaces;
    found = replaced ? await secrets.read(arn, replaced) : undefined;
  }
}

/** Reads a secret's current token and logs in as it. It is `unrotated` if no rotation of this secret put it there. */
export async function verifyCurrent(
  reader: Reader,
  { cluster }: DeclaredToken,
  secret: Secret,
): Promise<VerifiedVersion | 'unrotated' | 'dead'> {
  const found = await reader.secrets.read(secret.arn);
  const stored = found && parseStoredToken(found.value);
  if (!stored) return 'unrotated';
  const self = await logInAsStored(reader, cluster, stored);
  if (!self) return 'dead';
  const token = readMarker(self);
  return token?.secret.arn === secret.arn ? { ...found, token, value: stored.secret_id } : 'unrotated';
}

/** As `verifyCurrent`, for a version that was just published. */
export async function verifyPublished(
  reader: Reader,
  token: DeclaredToken,
  version: string | undefined,
): Promise<{ secret: Secret; verified: VerifiedVersion }> {
  const published = await poll(reader, STALE_READ_PATIENCE, async () => {
    const secret = await secretOf(reader, token);
    const verified = await verifyCurrent(reader, token, secret);
    const isPublished = typeof verified === 'object' && verified.version === version;
    return isPublished && secret.current === version && { secret, verified };
  });
  if (published) return published;
  throw new StewardError('unproven', `The new token of ${token.id} is not current, so nothing was revoked`, {
    remedy: 'Run it again.',
  });
}
