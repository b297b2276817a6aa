import type { HttpReader } from '../../clients/http/client.ts';
import { listHostVolumes, readHostVolume, type HostVolumeStub } from '../../clients/nomad/host-volumes.ts';
import { SECOND } from '../../core/clock.ts';
import { coalesce } from '../../core/coalesce.ts';
import { StewardError } from '../../core/errors.ts';
import { whileWaiting } from '../../core/log.ts';
import { memoize } from '../../core/memoize.ts';
import { poll, type Timing } from '../../core/retry.ts';
import { shortId } from '../../core/wording.ts';
import { READY_TIMEOUT } from '../common/step.ts';

const INTERVAL = SECOND / 2;

export type Readiness = (volume: HostVolumeStub) => Promise<void>;

/** A write only ever answers `pending` (V5). Any number of volumes are waited for with one call for each namespace at a time. */
export function readinessIn(nomad: HttpReader, timing: Timing): Readiness {
  const { clock, signal, log } = timing;
  const nextList = memoize((namespace: string) =>
    coalesce(() => clock.sleep(INTERVAL, signal).then(() => listHostVolumes(nomad, namespace))),
  );

  async function finalState(volume: HostVolumeStub): Promise<string | false> {
    const listed = (await nextList(volume.namespace)()).find(({ id }) => id === volume.id);
    const state = (listed ?? (await readHostVolume(nomad, volume)))?.state ?? 'gone';
    return state !== 'pending' && state;
  }

  return async (volume) => {
    const what = `${nomad.cluster}: host volume ${volume.name} to be ready on the node ${shortId(volume.nodeId)}`;
    // The shared list sets the pace, so no volume adds a pause of its own.
    const wait = () => poll(timing, READY_TIMEOUT, () => finalState(volume), 0);
    const state = await whileWaiting(log, what, wait).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (state === 'ready') return;
    throw new StewardError('not-ready', `The volume is ${state ?? 'pending'}, not ready`, {
      remedy: "Look at the log of the node's Nomad agent.",
    });
  };
}
