// Whether the manifest gives a caller what they ask for (P1). Nothing here does I/O.

import type { LoginRequest } from '../../events/login.ts';
import { HOUR, SECOND } from '../core/clock.ts';
import { TTL_RANGE } from '../manifest/access.ts';
import type { Manifest } from '../manifest/cluster.ts';
import { accessOf, type DeclaredAccess } from '../manifest/declared-access.ts';
import { admits, identityOf, sessionIn } from '../values/aws-roles.ts';
import { formatDuration } from '../values/durations.ts';
import { suggest } from '../values/spelling.ts';
import { badProof, Refusal } from './proof.ts';

const USUAL_TTL = HOUR;

export interface Admission {
  readonly entry: DeclaredAccess;
  readonly identity: string;
  /** In milliseconds. */
  readonly ttl: number;
}

function ttlFor({ id, spec }: DeclaredAccess, { ttlSeconds }: LoginRequest): number {
  const ttl = ttlSeconds === undefined ? Math.min(USUAL_TTL, spec.expirationTtl) : ttlSeconds * SECOND;
  if (ttl >= TTL_RANGE.least && ttl <= spec.expirationTtl) return ttl;
  const [least, most, asked] = [TTL_RANGE.least, spec.expirationTtl, ttl].map(formatDuration);
  throw new Refusal('bad-ttl', `${id} gives tokens for ${least} to ${most}, and not for ${asked}`, {
    remedy: 'Change --ttl, or leave it out.',
  });
}

/** `arn` is the caller's, from STS, and `account` is the function's own. Throws a `Refusal`. */
export function admit(manifest: Manifest, request: LoginRequest, arn: string, account: string): Admission {
  const session = sessionIn(arn);
  if (!session) {
    throw new Refusal('not-admitted', `${arn} is no role, and only roles get tokens`, {
      remedy: 'Use the AWS profile of a role that the entry names.',
    });
  }
  // Staging's function sees its callers' proofs, and production may have a manifest of the same name.
  if ((request.account ?? session.account) !== account)
    throw badProof('was made for a deployment in another account', `Add --account ${account}.`);

  const identity = identityOf(session);
  const all = manifest.clusters.flatMap(accessOf);
  const entry = all.find(({ cluster, key }) => cluster.name === request.cluster && key === request.access);
  if (!entry) {
    const id = `${request.cluster}/${request.access}`;
    const ids = all.map((one) => one.id);
    throw new Refusal('undeclared', `The deployed manifest has no access ${JSON.stringify(id)}`, {
      remedy: suggest(id, ids),
    });
  }
  if (!admits(entry.awsRoles, identity)) {
    const role = `the role ${session.role} of the account ${session.account}`;
    throw new Refusal('not-admitted', `${entry.id} does not name ${role}`, {
      remedy: 'Use another AWS profile, or add the role to its `awsRoles` and deploy.',
    });
  }
  return { entry, identity, ttl: ttlFor(entry, request) };
}
