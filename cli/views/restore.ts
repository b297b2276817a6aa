import { groupBy } from '../../lib/core/group-by.ts';
import { firstFew } from '../../lib/core/wording.ts';
import type { Snapshot } from '../../lib/snapshots/layout.ts';
import type { Entrance } from '../../lib/snapshots/restore/entrance.ts';
import type { RestorePlan } from '../../lib/snapshots/restore/plan.ts';
import type { RestoreSummary } from '../../lib/snapshots/restore/restore.ts';
import { roughSize } from './snapshots.ts';
import { table } from './table.ts';
import { count, paint, printable } from './terminal.ts';
import { age } from './times.ts';

const NAMED = 10;
const LISTED = 50;

const SAVED_FIRST = 'Its present state is saved first.';
const STATES: Record<Entrance['by'], string> = {
  credential: SAVED_FIRST,
  snapshot: `It accepts only an earlier credential of Steward's, as after a restore. ${SAVED_FIRST}`,
  shell: `It accepts only the token in your shell, so check that the address is right. ${SAVED_FIRST}`,
  bootstrap:
    "It accepts no token of Steward's. If its servers are empty, Steward bootstraps them, and otherwise stops.",
};

const describe = ({ id, time, reason, bytes }: Snapshot, now: number): string =>
  `${id} (${reason}, ${age(time, now)} old, ${roughSize(bytes)})`;

export function renderRestorePlan(plan: RestorePlan, now: number): string {
  const { snapshot, entrance, resumed, losses } = plan;
  const { name, address, via } = plan.credential.cluster;
  const then =
    'applies the manifest, replaces its credential and each lost token, and revokes the revived ones';
  if (resumed) {
    return [
      `An earlier run restored ${describe(snapshot, now)} to ${name}, and did not finish.`,
      `This run rolls nothing back, unless you pass --again. It ${then}.`,
    ].join('\n');
  }
  const lost = [...groupBy(losses, ({ kind }) => kind)].map(([kind, all]) => {
    const names = all.map((loss) => printable(loss.name));
    return `  ${count(all.length, kind)}: ${firstFew(names, NAMED)}`;
  });
  return [
    `This restores the snapshot ${describe(snapshot, now)} to ${name}, at ${via ?? address}.`,
    STATES[entrance.by],
    '',
    paint(
      'red',
      `All that was written since ${snapshot.time} is lost${lost.length > 0 ? ', including:' : '.'}`,
    ),
    ...lost,
    'All that was stopped, deleted or revoked since then comes back.',
    '',
    `Steward then ${then}.`,
  ].join('\n');
}

function renderRevived({ cluster, revived, revivedForCertain }: RestoreSummary): string[] {
  if (revived.length === 0) return [];
  const rows = revived
    .toSorted((a, b) => Number(b.isManagement) - Number(a.isManagement))
    .slice(0, LISTED)
    .map((one) => [one.accessorId, one.class, one.isManagement ? 'yes' : '-', printable(one.name)]);
  const more = revived.length > LISTED ? [`And ${revived.length - LISTED} more, as --json lists them.`] : [];
  return [
    '',
    revivedForCertain
      ? 'These tokens had been deleted, and work again:'
      : 'These tokens came with the snapshot. Any that had been deleted or retired since works again:',
    table(['ACCESSOR', 'KIND', 'MANAGEMENT', 'NAME'], rows),
    ...more,
    `End any that should not work with \`steward retire ${cluster} ACCESSOR\` and \`steward logins --revoke\`.`,
  ];
}

export function renderRestored(summary: RestoreSummary): string {
  const { cluster, snapshot, replaced, finished, changes } = summary;
  const made = changes.filter(({ outcome }) => outcome === 'applied');
  const tokens = made.filter(({ kind }) => kind.endsWith('token'));
  const revoked = tokens.filter(({ action }) => action === 'delete').length;
  const work = `Steward has renewed ${count(tokens.length - revoked, 'token')}, revoked ${revoked}, and made ${count(made.length - tokens.length, 'other change')}.`;
  return [
    '',
    `${cluster} holds the snapshot ${snapshot}.${made.length > 0 ? ` ${work}` : ''}`,
    ...(replaced ? [`To undo that: steward snapshot restore ${cluster} ${replaced}`] : []),
    ...renderRevived(summary),
    '',
    finished
      ? 'The restore is finished. Check the nodes and volumes with `steward status --all`.'
      : 'The restore is not finished, so tokens that were revoked since the snapshot may work. Correct what follows and run it again, which rolls nothing back.',
  ].join('\n');
}

const LABELS: Partial<Record<string, string>> = { hostVolumes: 'host volumes', csiVolumes: 'CSI volumes' };

export function renderVerified(snapshot: Snapshot, holds: Record<string, number>, now: number): string {
  const rows = Object.entries(holds).map(([kind, total]) => [LABELS[kind] ?? kind, String(total)]);
  return [
    `The snapshot ${describe(snapshot, now)} restores, and the credential that was saved with it works.`,
    '',
    table(['HOLDS', 'COUNT'], rows),
  ].join('\n');
}
