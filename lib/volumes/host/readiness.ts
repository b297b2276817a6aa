import type { HttpReader } from '../../clients/http/client.ts';
import { listHostVolumes, readHostVolume, type HostVolumeStub } from '../../clients/nomad/host-volumes.ts';
import { SECOND } from '../../core/clock.ts';
import { coalesce } from '../../core/coalesce.ts';
import { StewardError } from '../../core/errors.ts';
import { whileWaiting } from '../../core/log.ts';
import { memoize } from '../../core/memoize.ts';
import type { Timing } from '../../core/retry.ts';
import { shortId } from '../../core/wording.ts';
import { READY_TIMEOUT } from '../common/step.ts';

const INTERVAL = SECOND / 2;

export type Readiness = (volume: HostVolumeStub) => Promise<void>;

/** A write only ever answers `pending` (V5). Any number of volumes are waited for with one call for each namespace at a time. */
export function readinessIn(nomad: HttpReader, { clock, signal, log }: Timing): Readiness {
  const nextList = memoize((namespace: string) =>
    coalesce(() => clock.sleep(INTERVAL, signal).then(() => listHostVolumes(nomad, namespace))),
  );

  /** Still `pending`, if the time runs out first. */
  async function finalState(volume: HostVolumeStub): Promise<string> {
    const end = clock.now() + READY_TIMEOUT;
    try {
      while (clock.now() < end) {
        const listed = (await nextList(volume.namespace)()).find(({ id }) => id === volume.id);
        const state = (listed ?? (await readHostVolume(nomad, volume)))?.state ?? 'gone';
        if (state !== 'pending') return state;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    return 'pending';
  }

  return async (volume) => {
    const what = `${nomad.cluster}: host volume ${volume.name} to be ready on the node ${shortId(volume.nodeId)}`;
    const state = await whileWaiting(log, what, () => finalState(volume));
    if (state === 'ready') return;
    throw new StewardError('not-ready', `The volume is ${state}, not ready`, {
      remedy: "Look at the log of the node's Nomad agent.",
    });
  };
}
