import { deleteHostVolume, readHostVolume, type HostVolume } from '../clients/nomad/host-volumes.ts';
import { MINUTE } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { isTransient } from '../core/retry.ts';
import type { DesiredVolume } from './desired.ts';
import type { ClusterContext } from './inventory.ts';
import { markOf } from './mark.ts';
import { addNote, newNote, readNotes, removeNotes, type StoredNote } from './notes.ts';

/**
 * V6. A request and a release may run side by side, and Nomad has no conditional delete. So each first stores a note
 * and then reads the other's: at least one of them sees the other, and gives way.
 */

/** The function runs for two minutes at most, and Nomad gives a plugin one more to delete. */
const LONGEST_DELETION = 3 * MINUTE;

/** The time of the latest request that is known for a volume. */
export function lastRequestTime(volume: HostVolume, notes: readonly StoredNote[]): number {
  const requestedAt = markOf(volume)?.requestedAt;
  const later = notes.filter(({ kind }) => kind === 'requested').map(({ time }) => time);
  return Math.max(requestedAt ? Date.parse(requestedAt) : volume.createdAt, ...later);
}

/** The notes of releases whose delete may still be on its way. */
const deletionsUnderWay = ({ run }: ClusterContext, notes: readonly StoredNote[]): StoredNote[] =>
  notes.filter(
    ({ kind, time, nonce }) =>
      kind === 'deleting' &&
      time > run.clock.now() &&
      !notes.some((other) => other.kind === 'spared' && other.nonce === nonce),
  );

function removeObsoleteNotes(
  context: ClusterContext,
  volume: HostVolume,
  notes: readonly StoredNote[],
): Promise<void> {
  const latest = lastRequestTime(volume, notes);
  const underWay = deletionsUnderWay(context, notes);
  const isNeeded = (note: StoredNote): boolean =>
    note.kind === 'requested' ? note.time === latest : underWay.includes(note);
  const obsolete = notes.filter((note) => !isNeeded(note));
  return removeNotes(context, obsolete);
}

/** Once this has returned, only a release that is later than the request can delete the volume. */
export async function recordRequest(
  context: ClusterContext,
  { declaration, mark }: DesiredVolume,
  volume: HostVolume,
): Promise<void> {
  if (!declaration.releasable || !mark.requestedAt) return;
  const time = Date.parse(mark.requestedAt);
  if (time <= lastRequestTime(volume, [])) return;
  let notes = await readNotes(context, volume);
  if (time > lastRequestTime(volume, notes))
    notes = await addNote(context, volume, newNote(volume, 'requested', time));
  // The volume is read after the notes, because a release that has finished leaves none.
  if (deletionsUnderWay(context, notes).length > 0 || !(await readHostVolume(context.nomad, volume))) {
    throw new StewardError('conflict', `A release may be deleting ${volume.name}`, {
      remedy: 'Request it again in a few minutes.',
    });
  }
  await removeObsoleteNotes(context, volume, notes);
}

/** Whether a delete that failed like this, or an earlier try of it, may yet take effect. */
const isInDoubt = (error: unknown): boolean =>
  !(error instanceof StewardError) || isTransient(error) || hasCode(error, 'deadline');

/** Deletes a volume with its data, unless it was requested at `time` or later. */
export async function releaseVolume(
  context: ClusterContext,
  volume: HostVolume,
  time: number,
): Promise<void> {
  const deleting = newNote(volume, 'deleting', context.run.clock.now() + LONGEST_DELETION);
  let wasSent = false;
  try {
    const notes = await addNote(context, volume, deleting);
    if (lastRequestTime(volume, notes) >= time)
      throw new StewardError('conflict', `${volume.name} has just been requested again, and stays`);
    wasSent = true;
    await deleteHostVolume(context.nomad, volume, { force: false });
    await removeNotes(context, notes);
  } catch (error) {
    if (wasSent && isInDoubt(error)) throw error;
    // The note is cancelled by adding another, since deletes may be what fails. If that fails too, it expires.
    const spared = await addNote(context, volume, { ...deleting, kind: 'spared' }).catch(() => []);
    await removeObsoleteNotes(context, volume, spared);
    throw error;
  }
}
