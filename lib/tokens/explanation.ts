// Why a token is not healthy, and what mends it. It uses what a sweep has read, and makes no call.

import type { Secret } from '../clients/aws/secrets.ts';
import type { Failure } from '../core/failure.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import type { Health, State } from './health.ts';
import { isDeclared } from './links.ts';
import { compareTerms, declaredTerms, liveTerms } from './terms.ts';

interface Explanation {
  readonly reason: string;
  /** In order. There is none where only a person can mend it, and the reason then says how. */
  readonly commands: string[];
}

function howItDiffers(token: DeclaredToken, { current, stored }: Health): string {
  const fields = compareTerms(current && liveTerms(token, current, stored), declaredTerms(token));
  if (fields.length === 0) return 'It was minted under another manifest name, or for other settings.';
  return `It differs from the manifest in ${fields.map(({ field }) => field).join(', ')}.`;
}

function whyDead({ current, stored }: Health, now: number): string {
  const expiresAt = current?.expiresAt ?? Date.parse(stored?.expiration_time ?? '');
  const cause = expiresAt <= now ? 'It has expired' : 'It was deleted, or lost when a snapshot was restored';
  return `${cause}, and whoever uses it gets 403.`;
}

const REASONS: Partial<Record<State, string>> = {
  overdue: 'It still works, but its rotation is late.',
  expiring: 'It still works, but expires soon, and no rotation has replaced it.',
  stuck: 'It still works, but a rotation began and never finished.',
  unrotated: 'Its secret holds no token that Steward minted.',
};

const whyRotate = (run: Run, token: DeclaredToken, health: Health): string =>
  REASONS[health.state] ??
  (health.state === 'dead' ? whyDead(health, run.secrets.now()) : howItDiffers(token, health));

function explainRotation(run: Run, token: DeclaredToken, health: Health, secret?: Secret): Explanation {
  const { missing = [] } = health;
  const cluster = token.cluster.name;
  const isOff = secret?.rotationFunction && !secret.hasRotationFunction;
  const reason = `${whyRotate(run, token, health)}${isOff ? ' Rotation is turned off for its secret.' : ''}`;
  const rotate = `steward rotate ${token.id}`;
  if (missing.length === 0) return { reason, commands: [rotate] };

  const lacks = `It names ${missing.map(({ grant }) => grant).join(' and ')}, which ${cluster} lacks.`;
  const advice = missing.every((link) => isDeclared(run, token, link))
    ? ''
    : ' First correct the name in the manifest, or declare it there.';
  return {
    reason: `${health.state === 'outdated' ? '' : `${reason} `}${lacks}${advice}`,
    commands: [`steward apply --only acl --cluster ${cluster}`, rotate],
  };
}

/** The failure's message has its own remedy. */
function explainFailure({ id, cluster, secret }: DeclaredToken, failures: readonly Failure[]): Explanation {
  const own = failures.find(({ subject }) => subject === id);
  const failure = own ?? failures.find(({ subject }) => subject === cluster.name);
  const reason = failure?.message ?? 'It could not be read.';
  if (failure?.code === 'deleted-secret')
    return { reason, commands: [`aws secretsmanager restore-secret --secret-id ${secret}`] };
  if (own || failure?.code !== 'denied') return { reason, commands: [] };
  return {
    reason: `${cluster.name} refuses Steward's own credential, so nothing is being rotated. Export a management token first.`,
    commands: [`steward init ${cluster.name}`],
  };
}

export function explain(
  run: Run,
  token: DeclaredToken,
  health: Health,
  secret: Secret | 'missing' | undefined,
  failures: readonly Failure[],
): Explanation {
  const { state, undelivered = [] } = health;
  if (secret === 'missing' || state === 'foreign' || state === 'unknown')
    return explainFailure(token, failures);
  if (state !== 'undelivered') return explainRotation(run, token, health, secret);
  return {
    reason: `It works, but has not reached ${undelivered.join(' or ')}.`,
    commands: [`steward sweep --cluster ${token.cluster.name}`],
  };
}
