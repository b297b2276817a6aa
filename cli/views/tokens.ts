import { DAY, HOUR, MINUTE } from '../../lib/core/clock.ts';
import type { Outcome } from '../../lib/tokens/outcome.ts';
import { count, paint } from './terminal.ts';

/** To two units at most, which is all that a glance needs. */
export function roughly(ms: number): string {
  const [days, hours, minutes] = [ms / DAY, (ms % DAY) / HOUR, (ms % HOUR) / MINUTE].map(Math.floor);
  if (days) return `${days}d${hours ? ` ${hours}h` : ''}`;
  return hours ? `${hours}h${minutes ? ` ${minutes}m` : ''}` : `${minutes}m`;
}

export function renderWork({ rotated, revoked, failures }: Outcome): string {
  return [
    ...rotated.map((token) => `${paint('green', 'rotated')}  ${token}`),
    ...revoked.map(({ cluster, token, secretArn, accessorId, reason }) => {
      return `${paint('yellow', 'revoked')}  ${token ? `${cluster}/${token}` : secretArn}  ${accessorId} (${reason})`;
    }),
    `${count(rotated.length, 'token')} rotated, ${revoked.length} revoked${failures.length > 0 ? `, ${failures.length} failed` : ''}.`,
  ].join('\n');
}
