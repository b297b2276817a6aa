import { distinct } from '../../lib/core/group-by.ts';
import { folderOf, urlOf, type Snapshot } from '../../lib/snapshots/layout.ts';
import type { SnapshotSummary } from '../../lib/snapshots/plan.ts';
import { table } from './table.ts';
import { paint } from './terminal.ts';
import { age } from './times.ts';

const UNITS = ['B', 'KiB', 'MiB', 'GiB'];

export function roughSize(bytes: number): string {
  const power = UNITS.findLastIndex((_, index) => index === 0 || bytes >= 1024 ** index);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

export function renderSaved({ saved, changes }: Pick<SnapshotSummary, 'saved' | 'changes'>): string {
  const deleted = changes.filter(({ action, outcome }) => action === 'delete' && outcome === 'applied');
  return [
    ...saved.map(
      ({ id, bytes, bucket, key }) =>
        `Saved the snapshot ${id} (${roughSize(bytes)}) as s3://${bucket}/${key}`,
    ),
    ...deleted.map(({ kind, name }) => `Deleted the ${kind} ${name}`),
    ...changes.flatMap(({ left }) => left ?? []),
  ].join('\n');
}

export function renderSnapshots(cluster: string, snapshots: readonly Snapshot[], now: number): string {
  if (snapshots.length === 0)
    return `${cluster} has no snapshots. \`steward snapshot save ${cluster}\` saves one.`;
  const rows = snapshots.map(({ id, time, reason, index, bytes }) => [
    id,
    age(time, now),
    reason,
    String(index),
    roughSize(bytes),
  ]);
  const folders = distinct(snapshots.map(folderOf).map(urlOf));
  return `${table(['ID', 'AGE', 'REASON', 'INDEX', 'SIZE'], rows)}\n\n${paint('dim', `In ${folders.join(' and ')}`)}`;
}
