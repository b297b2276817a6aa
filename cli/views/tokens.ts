import { isRemoval, ISSUED_TOKEN, type Work } from '../../lib/tokens/step.ts';
import type { SweepSummary } from '../../lib/tokens/sweep/sweep.ts';
import { renderChanges } from './plan.ts';
import { count, paint, printable } from './terminal.ts';

export function renderWork({ rotated, revoked, failures }: Work, ended: readonly string[] = []): string {
  return [
    ...rotated.map((token) => `${paint('green', 'rotated')}  ${token}`),
    ...revoked.map(({ cluster, token, secretArn, accessorId, reason }) => {
      return `${paint('yellow', 'revoked')}  ${token ? `${cluster}/${token}` : secretArn}  ${accessorId} (${reason})`;
    }),
    ...ended.map((token) => `${paint('yellow', 'revoked')}  ${token}`),
    `${count(rotated.length, 'token')} rotated, ${revoked.length + ended.length} revoked${failures.length > 0 ? `, ${failures.length} failed` : ''}.`,
  ].join('\n');
}

/** With the tokens that have left the manifest, and still work. */
export function renderSweep(summary: SweepSummary): string {
  const staying = summary.changes.filter(
    (change) => (isRemoval(change) || change.kind === ISSUED_TOKEN) && (change.waiting ?? change.left),
  );
  const ended = summary.changes
    .filter(({ kind, outcome }) => kind === ISSUED_TOKEN && outcome === 'applied')
    .map(({ cluster, name, fields: [accessor, reason] }) =>
      printable(`${cluster}/${name}  ${String(accessor?.before)} (${String(reason?.before)})`),
    );
  return [...renderChanges(staying), renderWork(summary, ended)].join('\n\n');
}
