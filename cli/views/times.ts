import { DAY, HOUR, MINUTE } from '../../lib/core/clock.ts';

/** To two units at most, which is all that a glance needs. */
export function roughly(ms: number): string {
  const [days, hours, minutes] = [ms / DAY, (ms % DAY) / HOUR, (ms % HOUR) / MINUTE].map(Math.floor);
  if (days) return `${days}d${hours ? ` ${hours}h` : ''}`;
  return hours ? `${hours}h${minutes ? ` ${minutes}m` : ''}` : `${minutes}m`;
}

export const age = (time: string, now: number): string => roughly(Math.max(0, now - Date.parse(time)));

/** `in 2h` or `2h ago`. */
export function relative(time: string, now: number): string {
  const ahead = Date.parse(time) - now;
  return ahead >= 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
}
