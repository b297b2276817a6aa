// A token's health, as a view of its plan: it is healthy if that has nothing to mend.

import * as z from 'zod';
import type { Manifest } from '../../manifest/cluster.ts';
import { nextRotation } from '../../manifest/rotation.ts';
import { isDeclared } from '../links.ts';
import type { Observation } from './observation.ts';
import type { Verdict } from './rules.ts';
import { describeUndelivered, type Upkeep } from './upkeep.ts';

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
  /** Why it is not healthy. */
  reason: z.string().optional(),
  /** What to run, in order. There is nothing where only a person can mend it, and the reason then says how. */
  commands: z.array(z.string()).optional(),
});

export type Status = z.output<typeof statusSchema>;
type Finding = Pick<Status, 'state' | 'reason' | 'commands'>;

/** The failure's message has its own remedy. */
function ofObstacle(
  { token }: Observation,
  { state, failure }: NonNullable<Observation['obstacle']>,
): Finding {
  const { name } = token.cluster;
  if (failure.code === 'deleted-secret')
    return {
      state,
      reason: failure.message,
      commands: [`aws secretsmanager restore-secret --secret-id ${token.secret}`],
    };
  if (failure.code !== 'denied') return { state, reason: failure.message, commands: [] };
  const reason = `${name} refuses Steward's own credential, so nothing is being rotated. Export a management token first.`;
  return { state, reason, commands: [`steward init ${name}`] };
}

function ofRotation(
  manifest: Manifest,
  { token, secret, missing = [] }: Observation,
  verdict: Verdict,
): Finding {
  const { state } = verdict;
  const cluster = token.cluster.name;
  const isOff = secret?.rotationFunction && !secret.hasRotationFunction;
  const reason = `${verdict.reason}${isOff ? ' Rotation is turned off for its secret.' : ''}`;
  const rotate = `steward rotate ${token.id}`;
  if (missing.length === 0) return { state, reason, commands: [rotate] };

  const sentences = [
    ...(state === 'outdated' ? [] : [reason]),
    `It names ${missing.map(({ grant }) => grant).join(' and ')}, which ${cluster} lacks.`,
    ...(missing.every((link) => isDeclared(manifest, token, link))
      ? []
      : ['First correct the name in the manifest, or declare it there.']),
  ];
  return {
    state,
    reason: sentences.join(' '),
    commands: [`steward apply --only acl --cluster ${cluster}`, rotate],
  };
}

function findingOf(
  manifest: Manifest,
  observed: Observation,
  upkeep: Upkeep,
  verdict: Verdict | undefined,
): Finding {
  const { token, secret, obstacle } = observed;
  if (obstacle) return ofObstacle(observed, obstacle);
  if (verdict?.reason) return ofRotation(manifest, observed, verdict);
  const [unread] = upkeep.failures;
  if (unread) return { state: 'unknown', reason: unread.message, commands: [] };
  if (upkeep.undelivered.length + upkeep.unreplicated.length === 0)
    return { state: verdict?.state ?? (secret?.pending ? 'rotating' : 'healthy') };
  return {
    state: 'undelivered',
    reason: describeUndelivered(upkeep),
    commands:
      upkeep.refusals.length + upkeep.unreplicated.length > 0
        ? []
        : [`steward sweep --cluster ${token.cluster.name}`],
  };
}

const iso = (time: number | undefined): string | null =>
  time === undefined || time === Infinity ? null : new Date(time).toISOString();

export function statusOf(
  manifest: Manifest,
  observed: Observation,
  upkeep: Upkeep,
  verdict: Verdict | undefined,
): Status {
  const { token, current } = observed;
  const { state, ...fault } = findingOf(manifest, observed, upkeep, verdict);
  return {
    token: token.id,
    secret: token.secret,
    owner: token.spec.owner,
    state,
    healthy: fault.reason === undefined,
    accessorId: current?.accessor ?? null,
    createTime: iso(current?.createdAt),
    expirationTime: iso(current?.expiresAt),
    nextRotationTime: iso(current && nextRotation(token.spec.rotation, current.createdAt)),
    ...fault,
  };
}
