import { isRemoval, type Work } from '../../lib/tokens/step.ts';
import type { SweepSummary } from '../../lib/tokens/sweep/sweep.ts';
import { renderChange } from './plan.ts';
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

/** With the tokens that have left the manifest, and still work. */
export function renderSweep(summary: SweepSummary): string {
  const staying = summary.changes.filter((change) => isRemoval(change) && (change.waiting ?? change.left));
  return [...staying.map(renderChange), renderWork(summary)].join('\n\n');
}
