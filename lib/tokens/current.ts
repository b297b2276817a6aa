import type { Secret, SecretVersion } from '../aws/secrets.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { parseStoredToken } from '../secret-value.ts';
import { issuerOf } from './issuers.ts';
import { readMarker, type MarkedToken } from './marker.ts';

/** A secret's current token, just seen to work. Its `value` is the token alone. */
export interface Proven extends SecretVersion {
  readonly token: MarkedToken;
}

/** Reads a secret's current token and logs in as it. It is `unrotated` if no rotation of this secret put it there. */
export async function proveCurrent(
  run: Run,
  { cluster }: DeclaredToken,
  secret: Secret,
): Promise<Proven | 'unrotated' | 'dead'> {
  const found = await run.secrets.read(secret.arn);
  const stored = found && parseStoredToken(found.value);
  if (!stored) return 'unrotated';
  const self = await (await issuerOf(run, cluster, stored.secret_id)).self();
  if (self?.accessor !== stored.accessor_id) return 'dead';
  const token = readMarker(run.manifest.name, self);
  return token?.secret.arn === secret.arn ? { ...found, token, value: stored.secret_id } : 'unrotated';
}
