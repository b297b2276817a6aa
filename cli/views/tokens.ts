import type { Work } from '../../lib/tokens/step.ts';
import { count, paint } from './terminal.ts';

export function renderWork({ rotated, revoked, failures }: Work): string {
  return [
    ...rotated.map((token) => `${paint('green', 'rotated')}  ${token}`),
    ...revoked.map(({ cluster, token, secretArn, accessorId, reason }) => {
      return `${paint('yellow', 'revoked')}  ${token ? `${cluster}/${token}` : secretArn}  ${accessorId} (${reason})`;
    }),
    `${count(rotated.length, 'token')} rotated, ${revoked.length} revoked${failures.length > 0 ? `, ${failures.length} failed` : ''}.`,
  ].join('\n');
}
