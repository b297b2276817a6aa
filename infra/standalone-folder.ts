// The folder that `steward synth` writes. A record in it lists each file with its hash, and only those are Steward's.

import { createHash } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod';
import { messageOf, StewardError } from '../lib/core/errors.ts';
import { parseJson } from '../lib/core/parse-json.ts';
import { shownPath } from '../lib/core/text-file.ts';

const RECORD = 'synth.json';
const WRITER = 'steward synth';

const recordSchema = z.object({
  writtenBy: z.literal(WRITER),
  files: z.record(z.string().regex(/^(assets\/)?[\w.-]+$/), z.string()),
});

export interface Output {
  /** By their paths in the folder. */
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** What the Terraform module reads from the record. */
  readonly facts: object;
}

export const sha256 = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

const notOurs = (path: string, reason: string): StewardError =>
  new StewardError('unwritable-file', `${shownPath(path)} ${reason}, so nothing was written`, {
    remedy: 'Move or delete it, or give --out another folder.',
  });

/** The hashes of the files that an earlier run wrote. */
function earlierFiles(folder: string): Map<string, string> {
  const path = join(folder, RECORD);
  if (!existsSync(path)) {
    if (existsSync(folder) && readdirSync(folder).length > 0)
      throw notOurs(folder, `holds files that ${WRITER} did not write`);
    return new Map();
  }
  const record = parseJson(recordSchema, readFileSync(path, 'utf8'));
  if (!record) throw notOurs(path, `is not as ${WRITER} wrote it`);
  return new Map(Object.entries(record.files));
}

/** Whether replacing the file loses nothing: it is absent, or it has one of these hashes. */
function isReplaceable(path: string, hashes: readonly (string | undefined)[]): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return !stats || (stats.isFile() && hashes.includes(sha256(readFileSync(path))));
}

function replaceFiles(folder: string, { files, facts }: Output): void {
  const earlier = earlierFiles(folder);
  const next = new Map([...files].map(([name, content]) => [name, sha256(content)]));
  for (const name of new Set([...earlier.keys(), ...next.keys()])) {
    if (!isReplaceable(join(folder, name), [earlier.get(name), next.get(name)]))
      throw notOurs(join(folder, name), `is not as ${WRITER} wrote it`);
  }

  for (const [name, content] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  for (const name of earlier.keys()) if (!next.has(name)) rmSync(join(folder, name), { force: true });
  // Last, so that a run which was cut short still fails Terraform's plan as stale.
  const record = { writtenBy: WRITER, ...facts, files: Object.fromEntries(next) };
  writeFileSync(join(folder, RECORD), `${JSON.stringify(record, null, 2)}\n`);
}

/** Replaces the output of an earlier run. It changes nothing if that would lose a file or an edit of someone else's. */
export function writeOutput(folder: string, output: Output): void {
  try {
    replaceFiles(folder, output);
  } catch (cause) {
    if (cause instanceof StewardError) throw cause;
    throw new StewardError('unwritable-file', `Cannot write ${shownPath(folder)}: ${messageOf(cause)}`, {
      remedy: 'Give --out a folder that you may write to.',
      cause,
    });
  }
}
