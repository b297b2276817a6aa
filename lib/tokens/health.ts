import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Secret } from '../clients/aws/secrets.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { nextRotation } from '../manifest/rotation.ts';
import type { StoredToken } from '../values/stored-token.ts';
import { grantsOf } from './issuers.ts';
import type { Link } from './links.ts';
import { settingsDigest, type MarkedToken } from './marker.ts';
import { PUBLISHING_LIMIT } from './pending-version.ts';

const STATES = {
  healthy: { isHealthy: true, needsRotation: false },
  rotating: { isHealthy: true, needsRotation: false },
  due: { isHealthy: true, needsRotation: true },
  overdue: { isHealthy: false, needsRotation: true },
  expiring: { isHealthy: false, needsRotation: true },
  outdated: { isHealthy: false, needsRotation: true },
  stuck: { isHealthy: false, needsRotation: true },
  dead: { isHealthy: false, needsRotation: true },
  unrotated: { isHealthy: false, needsRotation: true },
  undelivered: { isHealthy: false, needsRotation: false },
  foreign: { isHealthy: false, needsRotation: false },
  missing: { isHealthy: false, needsRotation: false },
  unknown: { isHealthy: false, needsRotation: false },
};

export type State = keyof typeof STATES;

export interface Health {
  readonly state: State;
  readonly current?: MarkedToken;
  /** Its secret's value, which is read only if it does not work or its settings differ from the declared ones. */
  readonly stored?: StoredToken | undefined;
  /** In a dry run, what it names and its cluster lacks. */
  readonly missing?: readonly Link[];
  /** In a dry run, the places that hold something else. */
  readonly undelivered?: readonly string[];
}

export const needsRotation = (state: State): boolean => STATES[state].needsRotation;

export const statusSchema = z.object({
  token: z.string(),
  secret: z.string(),
  owner: z.string().optional(),
  state: z.string(),
  healthy: z.boolean(),
  accessorId: z.string().nullable(),
  createTime: z.string().nullable(),
  expirationTime: z.string().nullable(),
  nextRotationTime: z.string().nullable(),
  /** In a dry run, why it is not healthy, and what to run. */
  reason: z.string().optional(),
  commands: z.array(z.string()).optional(),
});

export type Status = z.output<typeof statusSchema>;

/** The worst state that applies to a token which its cluster lists. */
export function stateOf(token: DeclaredToken, secret: Secret, current: MarkedToken, now: number): State {
  const { expirationTtl, rotation } = token.spec;
  const { window, grace, sweepDriven } = rotation;
  const late = now - nextRotation(rotation, current.createdAt);
  const left = (current.expiresAt ?? Infinity) - now;
  const isAsDeclared =
    current.settings === settingsDigest(token) &&
    isDeepStrictEqual(current.grants, grantsOf(token)) &&
    (current.expiresAt === undefined) === (expirationTtl === 0);

  if (left <= 0) return 'dead';
  if (left < window + grace) return 'expiring';
  if (!isAsDeclared) return 'outdated';
  if (late > window) return 'overdue';
  if (secret.pending) return now - secret.changedAt > PUBLISHING_LIMIT ? 'stuck' : 'rotating';
  // Within its window, a rotation is Secrets Manager's to start.
  return late >= 0 && (sweepDriven || !secret.hasRotationFunction) ? 'due' : 'healthy';
}

export function statusOf(token: DeclaredToken, { state, current }: Health): Status {
  const iso = (time: number | undefined): string | null =>
    time === undefined ? null : new Date(time).toISOString();
  return {
    token: token.id,
    secret: token.secret,
    owner: token.spec.owner,
    state,
    healthy: STATES[state].isHealthy,
    accessorId: current?.accessor ?? null,
    createTime: iso(current?.createdAt),
    expirationTime: iso(current?.expiresAt),
    nextRotationTime: iso(current && nextRotation(token.spec.rotation, current.createdAt)),
  };
}
