import { randomUUID } from 'node:crypto';
import { deleteHostVolume, readHostVolume, type HostVolume } from '../../clients/nomad/host-volumes.ts';
import { deleteRecord } from '../../clients/nomad/records.ts';
import { MINUTE } from '../../core/clock.ts';
import { hasCode, messageOf, StewardError } from '../../core/errors.ts';
import { isTransient } from '../../core/retry.ts';
import type { Writer } from '../common/step.ts';
import { editHistory, explainDenial, firstRequestTime, historyPath, type History } from './history.ts';

/**
 * A request and a release may run side by side, and Nomad has no conditional delete. So each first enters itself in the
 * volume's history, by check-and-set: whichever comes second sees the other, and gives way (V6).
 */

/** The function runs for two minutes at most, and Nomad gives a plugin one more to delete. */
const LONGEST_DELETION = 3 * MINUTE;

/** Events count in whole seconds, so of two in the same second the request may well be the later. */
export const outranksRelease = ({ requestedAt }: History, releasedAt: number): boolean =>
  requestedAt >= releasedAt;

/** The volume's mark stands for the request that made it, and for any earlier one. */
export const needsRecord = (volume: HostVolume, requestedAt: number): boolean =>
  requestedAt > firstRequestTime(volume);

/** Whether a delete that failed like this, or an earlier try of it, may yet take effect. */
export const isInDoubt = (error: unknown): boolean =>
  !(error instanceof StewardError) || isTransient(error) || hasCode(error, 'deadline');

/** Once this has returned, only a release that is later than the request can delete the volume. */
export async function recordRequest(writer: Writer, volume: HostVolume, time: number): Promise<void> {
  if (!needsRecord(volume, time)) return;
  const { deletions } = await editHistory(writer, volume, (history) => {
    history.requestedAt = Math.max(history.requestedAt, time);
  });
  // The volume is read after its history, because a release that has finished leaves none.
  if (deletions.size === 0 && (await readHostVolume(writer.nomad, volume))) return;
  throw new StewardError('conflict', `A release may be deleting ${volume.name}`, {
    remedy: 'Request it again in a few minutes.',
  });
}

/** Deletes a volume with its data, unless it was requested at `time` or later. */
export async function releaseVolume(writer: Writer, volume: HostVolume, time: number): Promise<void> {
  const { run, nomad } = writer;
  const item = `deleting-${randomUUID()}`;
  const until = run.clock.now() + LONGEST_DELETION;
  let wasSent = false;
  try {
    const history = await editHistory(writer, volume, ({ deletions }) => deletions.set(item, until));
    if (outranksRelease(history, time))
      throw new StewardError('conflict', `${volume.name} has just been requested again, and stays`);
    wasSent = true;
    await deleteHostVolume(nomad, volume, { force: false });
  } catch (error) {
    if (wasSent && isInDoubt(error)) throw error;
    // Requests need wait no longer. If this fails too, the entry expires.
    await editHistory(writer, volume, ({ deletions }) => deletions.delete(item)).catch(() => undefined);
    throw error;
  }
  const at = historyPath(run, volume);
  await deleteRecord(nomad, at)
    .catch(explainDenial(at))
    .catch((error: unknown) =>
      run.log.warn(`The next scheduled run is to delete ${at.path}. ${messageOf(error)}`),
    );
}
