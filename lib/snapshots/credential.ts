// The token that is saved beside a snapshot. A restore replaces every token, so this one is its only way back in.

import * as z from 'zod';
import type { IssuedToken } from '../clients/issuer.ts';
import { HOUR } from '../core/clock.ts';
import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';
import { logInAs } from '../tokens/issuers.ts';
import type { Snapshot } from './layout.ts';

/** A restore needs the token until it has minted another. */
const LONGEST_RESTORE = HOUR;

export const savedCredential = z.object({
  format: z.literal(1),
  secret_id: z.string().transform((value) => new Sensitive(value)),
  accessor_id: z.string(),
  expiration_time: z.iso.datetime().nullable(),
  can_mint: z.boolean(),
  /** The cluster that it is of, and may be sent to. */
  type: z.enum(['nomad', 'consul']),
  address: z.string(),
  region: z.string().optional(),
});

/** A token that works in a snapshot, whatever has become of it in the cluster. */
export type SavedCredential = z.output<typeof savedCredential>;

/** Consul gives a snapshot only to a token that may write ACLs. Nomad has a capability for that alone. */
const canMint = ({ type }: Cluster, { grants }: IssuedToken): boolean =>
  type === 'consul' || grants.includes('global management') || grants.includes('local management');

/** Why a restore could not use the token at that time, if it could not. */
function flawOf({ can_mint, expiration_time }: SavedCredential, time: number): string | undefined {
  if (!can_mint) return 'is not a management token';
  if (expiration_time && Date.parse(expiration_time) < time) return `works only until ${expiration_time}`;
  return undefined;
}

/** A token that asked for a snapshot, and still works once that is taken, works inside it. */
export async function proveCredential(
  run: Run,
  cluster: Cluster,
  token: Sensitive,
): Promise<SavedCredential> {
  const self = await logInAs(run, cluster, token);
  if (!self) {
    throw new StewardError('denied', `The credential of ${cluster.name} was revoked during the save`, {
      remedy: 'Run it again.',
    });
  }
  const saved: SavedCredential = {
    format: 1,
    secret_id: token,
    accessor_id: self.accessor,
    expiration_time: self.expiresAt === undefined ? null : new Date(self.expiresAt).toISOString(),
    can_mint: canMint(cluster, self),
    type: cluster.type,
    address: cluster.address ?? '',
    region: cluster.type === 'nomad' ? cluster.region : undefined,
  };
  const flaw = flawOf(saved, run.clock.now() + (cluster.snapshots?.keep ?? Infinity));
  if (flaw) {
    run.log.warn(
      `A restore needs the token that saved this snapshot of ${cluster.name}, which ${flaw}. \`steward init ${cluster.name}\` mints a credential that lasts.`,
    );
  }
  return saved;
}

/** Throws if nothing could get into the cluster once it held the snapshot. */
export function requireWayIn({ id }: Snapshot, saved: SavedCredential, now: number): void {
  const flaw = flawOf(saved, now + LONGEST_RESTORE);
  if (!flaw) return;
  throw new StewardError(
    'locked-snapshot',
    `A restore of ${id} would lock Steward out: the token that saved it ${flaw}`,
    {
      remedy: `Choose another snapshot. If you have a management token of that time, restore it with \`${saved.type}\` itself, and run \`steward init\`.`,
    },
  );
}
