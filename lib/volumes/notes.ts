import { randomBytes } from 'node:crypto';
import {
  deleteHostVolume,
  listHostVolumes,
  writeHostVolume,
  type HostVolume,
  type HostVolumeStub,
} from '../clients/nomad/host-volumes.ts';
import { hasCode, messageOf, StewardError } from '../core/errors.ts';
import type { ClusterContext } from './inventory.ts';

/**
 * Records a request or a release of a releasable volume. The volume cannot hold that itself: its mark is fixed, and
 * Nomad updates no volume in use. The volume credential can write only host volumes, so a note is one too. It registers
 * the null device, and has all its data in its name. One list call then reads all of a volume's notes atomically.
 */
export interface Note {
  readonly volumeId: string;
  /** `requested` at `time`, or `deleting` until `time`. A `spared` note cancels the `deleting` one with its nonce. */
  readonly kind: (typeof KINDS)[number];
  /** Milliseconds since the epoch. */
  readonly time: number;
  /** Keeps apart the otherwise equal notes of two runs. */
  readonly nonce: string;
}

export interface StoredNote extends Note {
  readonly record: HostVolumeStub;
}

/** In the order of removal: a `spared` note must outlast the `deleting` one that it cancels. */
const KINDS = ['requested', 'deleting', 'spared'] as const;
const PREFIX = 'nomad-steward.';
const NAME = /^nomad-steward\.([\da-f-]{36})\.(\w+)\.(-?\d+)\.(\w+)$/;

export const newNote = ({ id }: HostVolumeStub, kind: Note['kind'], time: number): Note => ({
  volumeId: id,
  kind,
  time,
  nonce: randomBytes(4).toString('hex'),
});

export function noteIn(record: HostVolumeStub): StoredNote | undefined {
  const [, volumeId = '', written, time, nonce = ''] = NAME.exec(record.name) ?? [];
  const kind = KINDS.find((one) => one === written);
  return kind && { volumeId, kind, time: Number(time), nonce, record };
}

export async function readNotes({ nomad }: ClusterContext, volume: HostVolumeStub): Promise<StoredNote[]> {
  const records = await listHostVolumes(nomad, volume.namespace, PREFIX + volume.id);
  return records.flatMap((record) => noteIn(record) ?? []);
}

/** Gives all the volume's notes, as they were at some moment after this one was stored. */
export async function addNote(
  context: ClusterContext,
  volume: HostVolume,
  note: Note,
): Promise<StoredNote[]> {
  const name = PREFIX + [note.volumeId, note.kind, note.time, note.nonce].join('.');
  const spec = {
    name,
    namespace: volume.namespace,
    hostPath: volume.hostPath?.startsWith('/') ? '/dev/null' : 'NUL',
    capabilities: [{ accessMode: 'single-node-reader-only', attachmentMode: 'file-system' }],
    parameters: {},
    constraints: [],
  };
  await writeHostVolume(context.nomad, spec, volume.nodeId).catch((error: unknown) => {
    // The name is ours alone, so this is the answer to a repeat.
    if (!hasCode(error, 'name-conflict')) throw error;
  });
  const notes = await readNotes(context, volume);
  if (notes.some(({ record }) => record.name === name)) return notes;
  throw new StewardError('conflict', `Nomad does not list the note ${name}`, { remedy: 'Run again.' });
}

/** A note that stays does no harm, and a later run removes it. */
export async function removeNotes(
  { run, nomad }: ClusterContext,
  notes: readonly StoredNote[],
): Promise<void> {
  try {
    for (const { record } of KINDS.flatMap((kind) => notes.filter((note) => note.kind === kind)))
      await deleteHostVolume(nomad, record, { force: false });
  } catch (error) {
    run.log.warn(
      `An obsolete volume note could not be removed, and a later run will try again: ${messageOf(error)}`,
    );
  }
}
