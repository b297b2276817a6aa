import { DAY } from '../core/clock.ts';
import type { Check } from './check.ts';

const WARN_WITHIN = 30 * DAY;
const ALARM_WITHIN = 14 * DAY;

function stateOf(left: number): string {
  if (left <= 0) return 'expired';
  if (left <= ALARM_WITHIN) return 'expiring';
  return left <= WARN_WITHIN ? 'due' : 'healthy';
}

/** The health of something that expires, and that only a person can renew. */
export function checkExpiry(expiresAt: number, now: number, remedy: string): Omit<Check, 'cluster' | 'name'> {
  const left = expiresAt - now;
  const expirationTime = new Date(expiresAt).toISOString();
  const days = Math.round(left / DAY);
  const when = left <= 0 ? 'expired' : days > 1 ? `expires in ${days} days,` : 'expires';
  return {
    state: stateOf(left),
    healthy: left > ALARM_WITHIN,
    expirationTime,
    ...(left <= WARN_WITHIN && { reason: `It ${when} at ${expirationTime}. ${remedy}` }),
  };
}
