import { DAY, HOUR, MINUTE } from '../../lib/core/clock.ts';
import type { Status } from '../../lib/tokens/health.ts';
import type { Outcome } from '../../lib/tokens/outcome.ts';
import { count, paint, table } from './terminal.ts';

/** To two units at most, which is all that a glance needs. */
export function roughly(ms: number): string {
  const [days, hours, minutes] = [ms / DAY, (ms % DAY) / HOUR, (ms % HOUR) / MINUTE].map(Math.floor);
  if (days) return `${days}d${hours ? ` ${hours}h` : ''}`;
  return hours ? `${hours}h${minutes ? ` ${minutes}m` : ''}` : `${minutes}m`;
}

export function renderStatus(tokens: readonly Status[], now: number): string {
  if (tokens.length === 0) return 'The manifest declares no tokens.';
  const relative = (time: string): string => {
    const ahead = Date.parse(time) - now;
    return ahead >= 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
  };
  const hasOwners = tokens.some(({ owner }) => owner);
  const rows = tokens.map(
    ({ token, owner, state, healthy, createTime, expirationTime, nextRotationTime }) => [
      token,
      paint(healthy ? 'green' : 'red', state),
      createTime ? roughly(Math.max(0, now - Date.parse(createTime))) : '-',
      expirationTime ? relative(expirationTime) : createTime ? 'never' : '-',
      nextRotationTime ? relative(nextRotationTime) : '-',
      ...(hasOwners ? [owner ?? '-'] : []),
    ],
  );
  return table(['TOKEN', 'STATE', 'AGE', 'EXPIRES', 'NEXT ROTATION', ...(hasOwners ? ['OWNER'] : [])], rows);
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
