// Pure rules over a cluster's snapshots, which are given newest first.

import { MINUTE } from '../core/clock.ts';
import { LOOK_EVERY, type SnapshotSettings } from '../manifest/snapshots.ts';
import { isRegular, timeOf, type Entry, type Snapshot } from './layout.ts';

/** The longest that a deployed function runs. */
const LONGEST_SAVE = 15 * MINUTE;

export type Freshness = 'healthy' | 'due' | 'overdue' | 'missing';

/** A snapshot is `overdue` once two saves in a row have been missed. */
export function freshnessOf(
  newest: Snapshot | undefined,
  { every }: SnapshotSettings,
  now: number,
): Freshness {
  if (!newest) return 'missing';
  const age = now - Date.parse(newest.time);
  if (age > 2 * every + LONGEST_SAVE) return 'overdue';
  // The look that is nearest to the time saves, or each save would come one look later than the last.
  return age >= every - LOOK_EVERY / 2 ? 'due' : 'healthy';
}

/** Two snapshots in a row, between which the cluster lost its state. */
export interface Reset {
  readonly before: Snapshot;
  readonly after: Snapshot;
}

/** A Raft index only grows, even through a restore, unless the servers start again from nothing. */
function isReset({ before, after }: Reset): boolean {
  // Two saves that overlap may be listed out of turn, with indexes that are close.
  const mayOverlap = Date.parse(after.time) - Date.parse(before.time) < LONGEST_SAVE;
  return after.index < (mayOverlap ? before.index / 2 : before.index);
}

export function resetsIn(snapshots: readonly Snapshot[]): Reset[] {
  const regular = snapshots.filter(isRegular);
  return regular.flatMap((after, position) => {
    const before = regular[position + 1];
    return before && isReset({ before, after }) ? [{ before, after }] : [];
  });
}

/** The last reset, unless a restore has followed it. Until then, the newest snapshot may be of an empty cluster. */
export function unmendedReset(snapshots: readonly Snapshot[]): Reset | undefined {
  const [reset] = resetsIn(snapshots);
  const restored = snapshots.find(({ reason }) => reason === 'after-restore');
  return reset && restored && restored.id >= reset.after.id ? undefined : reset;
}

export const describeReset = (cluster: string, { before, after }: Reset): string =>
  `${cluster} seems to have lost its state after the snapshot ${before.id}: its Raft index fell from ${before.index} to ${after.index}.`;

export const snapshotsIn = (entries: readonly Entry[]): Snapshot[] =>
  entries.flatMap(({ snapshot }) => snapshot ?? []);

/** What is past `keep`. A reset's two snapshots are `held`: the later one is all that shows the earlier to be the last. */
export function retentionOf(
  entries: readonly Entry[],
  { keep }: SnapshotSettings,
  now: number,
): { expired: Entry[]; held: Reset[] } {
  const snapshots = snapshotsIn(entries);
  const newest = snapshots.find(isRegular);
  if (!newest) return { expired: [], held: [] };
  // Nothing ages while saving fails, and so the newest never does (B1).
  const cutoff = Math.min(now, Date.parse(newest.time)) - keep;
  const isOld = ({ id }: { id: string }): boolean => Date.parse(timeOf(id)) < cutoff;
  const resets = resetsIn(snapshots);
  const heldIds = new Set(resets.flatMap(({ before, after }) => [before.id, after.id]));
  return {
    expired: entries.filter((entry) => isOld(entry) && !heldIds.has(entry.id)),
    held: resets.filter(({ before }) => isOld(before)),
  };
}
