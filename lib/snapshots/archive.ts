// Both products' snapshot is a gzipped tar of meta.json, state.bin and SHA256SUMS.

import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createGunzip, type Gunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import * as z from 'zod';
import type { Body } from '../clients/http/body.ts';
import { messageOf, StewardError } from '../core/errors.ts';

const [META, STATE, SUMS] = ['meta.json', 'state.bin', 'SHA256SUMS'];
const MAX_TEXT_BYTES = 2 ** 20;
const CHUNK_BYTES = 256 * 2 ** 10;

const metaSchema = z.object({ Index: z.number().int().nonnegative() });

export interface Archive {
  /** The Raft index of the last write that it holds. */
  readonly index: number;
  /** Of the whole file, as it is compressed. */
  readonly bytes: number;
}

interface ArchivedFile {
  readonly sum: string;
  /** Empty for the state, which may be vast. */
  readonly text: string;
}

const broken = (reason: string): StewardError =>
  new StewardError('broken-snapshot', `The snapshot is not whole: ${reason}`);

async function readFiles(gunzip: Gunzip): Promise<Map<string, ArchivedFile>> {
  const tar = extract();
  gunzip.on('error', (error) => tar.destroy(error));
  gunzip.pipe(tar);
  const files = new Map<string, ArchivedFile>();
  for await (const entry of tar) {
    const { name, size } = entry.header;
    const isText = name !== STATE && size <= MAX_TEXT_BYTES;
    const hash = createHash('sha256');
    const kept: Uint8Array[] = [];
    for await (const chunk of entry) {
      if (!(chunk instanceof Uint8Array)) continue;
      hash.update(chunk);
      if (isText) kept.push(chunk);
    }
    files.set(name, { sum: hash.digest('hex'), text: Buffer.concat(kept).toString() });
  }
  return files;
}

function indexOf(files: ReadonlyMap<string, ArchivedFile>): number {
  const sums = files.get(SUMS)?.text.split('\n') ?? [];
  for (const name of [META, STATE]) {
    const file = files.get(name);
    if (!file) throw new Error(`it has no ${name}`);
    if (!sums.includes(`${file.sum}  ${name}`)) throw new Error(`${name} does not match ${SUMS}`);
  }
  return metaSchema.parse(JSON.parse(files.get(META)?.text ?? '')).Index;
}

/** Passes a snapshot's bytes on as they come. It throws in place of ending, unless they were a whole snapshot. */
export async function* checked(source: Body): AsyncGenerator<Uint8Array, Archive> {
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  const reading = readFiles(gunzip)
    .then(indexOf)
    .catch((error: unknown) => Promise.reject(broken(messageOf(error))));
  // It may fail while nothing waits for it.
  reading.catch(() => undefined);
  let bytes = 0;
  try {
    for await (const chunk of source) {
      bytes += chunk.length;
      if (!gunzip.write(chunk)) await Promise.race([once(gunzip, 'drain').catch(() => reading), reading]);
      yield chunk;
    }
    gunzip.end();
    const index = await reading;
    if (gunzip.bytesWritten !== bytes) throw broken('other bytes follow its end');
    return { index, bytes };
  } finally {
    gunzip.destroy();
  }
}

/** Reads a snapshot to its end, and throws unless it is whole. */
export async function checkArchive(source: Body): Promise<Archive> {
  const chunks = checked(source);
  for (;;) {
    const next = await chunks.next();
    if (next.done) return next.value;
  }
}
