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
 * What has happened to a releasable volume since it was made. The volume cannot say: its mark is fixed, and Nomad
 * updates no volume in use. All that the volume credential can write is host volumes, so a note is one more of
 * those: a registration of the null device, whose name says it all. One list then reads every note at one moment.
 */
export interface Note {
  readonly volumeId: string;
  /** `requested` at `time`. A release may be `deleting` it until `time`, unless a twin says that it was `spared`. */
  readonly kind: (typeof KINDS)[number];
  /** Milliseconds since the epoch. */
  readonly time: number;
  /** Tells apart the notes of runs that say the same. */
  readonly nonce: string;
}

export interface StoredNote extends Note {
  readonly record: HostVolumeStub;
}

/** In the order in which they are removed: none goes while one remains that it qualifies. */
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
    run.log.warn(`A note that has served stays for now: ${messageOf(error)}`);
  }
}
