import { isDeepStrictEqual } from 'node:util';
import type { HttpReader } from '../../clients/http/client.ts';
import { answered } from '../../clients/http/request.ts';
import { listHostVolumes, type HostVolume, type HostVolumeStub } from '../../clients/nomad/host-volumes.ts';
import { readRecord, writeRecord } from '../../clients/nomad/records.ts';
import type { VariablePath } from '../../clients/nomad/variables.ts';
import type { VolumeId } from '../../clients/nomad/volume-fields.ts';
import type { StateRecord } from '../../clients/record.ts';
import { StewardError } from '../../core/errors.ts';
import { retryConflicts } from '../../core/retry.ts';
import type { Reader } from '../../run/run.ts';
import type { Writer } from '../common/step.ts';
import { markOf } from '../host/ownership.ts';

/** An entry of a volume's history in its first format: a registration of the null device, with its data in its name. */
export interface Note extends HostVolumeStub {
  readonly volumeId: string;
  /** `requested` at `time`, or `deleting` until `time`. A `spared` note cancels the `deleting` one with its nonce. */
  readonly kind: string;
  readonly time: number;
  readonly nonce: string;
}

const NOTE_PREFIX = 'nomad-steward.';
const NAME = /^nomad-steward\.([\da-f-]{36})\.(requested|deleting|spared)\.(-?\d+)\.(\w+)$/;

export function noteIn(stub: HostVolumeStub): Note | undefined {
  const [, volumeId = '', kind, time, nonce = ''] = NAME.exec(stub.name) ?? [];
  return kind ? { ...stub, volumeId, kind, time: Number(time), nonce } : undefined;
}

/** A volume cannot hold this itself: its mark is fixed, and Nomad updates no volume in use. So a variable does. */
export interface History {
  /** The time of the latest request. */
  requestedAt: number;
  /** The releases whose delete may still be on its way, and until when. */
  readonly deletions: Map<string, number>;
}

const REQUESTED = 'requested';

/** A volume's id is never used again, so the history of one that is gone can always be deleted. */
export const historyPath = ({ manifest }: Reader, { id, namespace }: VolumeId): VariablePath => ({
  namespace,
  path: `nomad-steward/${manifest.name}/host-volumes/${id}`,
});

/** A rejection handler. In a `namespace` block of its own, the rule would hide a wider block's capabilities. */
export const explainDenial =
  ({ namespace, path }: VariablePath) =>
  (error: unknown): never => {
    if (!answered(error, 403)) throw error;
    const rule = `variables { path "${path.replace(/[^/]*$/, '*')}" { capabilities = ["read", "write", "destroy"] } }`;
    throw new StewardError('denied', 'The credential may not record the requests for releasable volumes', {
      remedy: `In its policy, add this to the \`namespace\` block that covers "${namespace}": ${rule}`,
    });
  };

export const firstRequestTime = (volume: HostVolume): number =>
  new Date(markOf(volume)?.requestedAt ?? volume.createdAt).getTime();

/** All that the volume's mark, its variable's items and its notes say at the time `now`. */
export function historyOf(
  volume: HostVolume,
  { items, notes }: { items: StateRecord['items']; notes: readonly Note[] },
  now: number,
): History {
  const times = new Map([...items].map(([item, time]) => [item, Date.parse(time)]));
  if ([...times.values()].some(Number.isNaN)) {
    throw new StewardError('unknown-format', `The variable of ${volume.name} holds an item that is no time`, {
      remedy: 'Correct it, or purge it and request the volume again.',
    });
  }
  let requestedAt = Math.max(firstRequestTime(volume), times.get(REQUESTED) ?? -Infinity);
  for (const { kind, time, nonce } of notes) {
    const wasSpared = notes.some((other) => other.kind === 'spared' && other.nonce === nonce);
    if (kind === 'requested') requestedAt = Math.max(requestedAt, time);
    else if (!wasSpared) times.set(`deleting-${nonce}`, time);
  }
  const underWay = [...times].filter(([item, until]) => item !== REQUESTED && until > now);
  return { requestedAt, deletions: new Map(underWay) };
}

export async function readHistory(
  reader: Reader,
  nomad: HttpReader,
  volume: HostVolume,
): Promise<History & { record: StateRecord; notes: Note[] }> {
  const at = historyPath(reader, volume);
  // The notes first, because one is deleted only after the variable has taken it in.
  const stubs = await listHostVolumes(nomad, volume.namespace, NOTE_PREFIX + volume.id);
  const notes = stubs.flatMap((stub) => noteIn(stub) ?? []);
  const record = await readRecord(nomad, at).catch(explainDenial(at));
  return { ...historyOf(volume, { ...record, notes }, reader.clock.now()), record, notes };
}

/** Edits a history by check-and-set, and gives it as it was stored. */
export function editHistory(
  { run, nomad }: Writer,
  volume: HostVolume,
  edit?: (history: History) => unknown,
): Promise<History> {
  const at = historyPath(run, volume);
  return retryConflicts(run, async () => {
    const { record, ...history } = await readHistory(run, nomad, volume);
    edit?.(history);
    const times = [[REQUESTED, history.requestedAt] as const, ...history.deletions];
    const items = new Map(times.map(([item, time]) => [item, new Date(time).toISOString()]));
    if (!isDeepStrictEqual(items, record.items))
      await writeRecord(nomad, at, { ...record, items }).catch(explainDenial(at));
    return history;
  });
}
