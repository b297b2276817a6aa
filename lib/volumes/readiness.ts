import type { HttpClient } from '../clients/http/client.ts';
import { listHostVolumes, readHostVolume, type HostVolumeStub } from '../clients/nomad/host-volumes.ts';
import { SECOND } from '../core/clock.ts';
import { StewardError } from '../core/errors.ts';
import { whileWaiting } from '../core/log.ts';
import type { Timing } from '../core/retry.ts';
import { shortId } from '../core/wording.ts';

/** A node reports a new volume within some ten seconds. */
export const READY_TIMEOUT = 60 * SECOND;
const INTERVAL = SECOND / 2;

/** Waits for any number of host volumes with one call for each namespace at a time. */
export class Readiness {
  readonly #nomad: HttpClient;
  readonly #timing: Timing;
  readonly #polls = new Map<string, Promise<Map<string, HostVolumeStub>>>();

  constructor(nomad: HttpClient, timing: Timing) {
    this.#nomad = nomad;
    this.#timing = timing;
  }

  /** V5: a write only ever answers `pending`. */
  async waitFor(volume: HostVolumeStub): Promise<void> {
    const what = `${this.#nomad.cluster}: host volume ${volume.name} to be ready on the node ${shortId(volume.nodeId)}`;
    const state = await whileWaiting(this.#timing.log, what, () => this.#finalState(volume));
    if (state === 'ready') return;
    throw new StewardError('not-ready', `The volume is ${state}, not ready`, {
      remedy: "Look at the log of the node's Nomad agent.",
    });
  }

  /** Still `pending`, if the time runs out first. */
  async #finalState(volume: HostVolumeStub): Promise<string> {
    const { clock, signal } = this.#timing;
    const end = clock.now() + READY_TIMEOUT;
    let state = 'pending';
    try {
      while (state === 'pending' && clock.now() < end) state = await this.#nextState(volume);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    return state;
  }

  async #nextState(volume: HostVolumeStub): Promise<string> {
    const polling = this.#polls.get(volume.namespace) ?? this.#poll(volume.namespace);
    this.#polls.set(volume.namespace, polling);
    const listed = (await polling).get(volume.id) ?? (await readHostVolume(this.#nomad, volume));
    return listed?.state ?? 'gone';
  }

  async #poll(namespace: string): Promise<Map<string, HostVolumeStub>> {
    await this.#timing.clock.sleep(INTERVAL, this.#timing.signal);
    // Later callers get the next list, since this one may be older than their write.
    this.#polls.delete(namespace);
    const volumes = await listHostVolumes(this.#nomad, namespace);
    return new Map(volumes.map((volume) => [volume.id, volume]));
  }
}
