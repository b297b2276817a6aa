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
  stack: z.string(),
  files: z.record(z.string().regex(/^(assets\/)?[\w.-]+$/), z.string()),
});

export interface Output {
  readonly stack: string;
  /** By their paths in the folder. */
  readonly files: ReadonlyMap<string, Uint8Array>;
  /** What the Terraform module reads from the record. */
  readonly facts: object;
}

export const sha256 = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

const refusal = (path: string, reason: string, remedy: string): StewardError =>
  new StewardError('unwritable-file', `${shownPath(path)} ${reason}, so nothing was written`, { remedy });

const notOurs = (folder: string, name: string): StewardError =>
  refusal(
    join(folder, name),
    `is not as ${WRITER} wrote it`,
    `Move the folder ${shownPath(folder)} away, and run this again. To change the module, add a file such as my_override.tf to it.`,
  );

/** The hashes of the files that an earlier run wrote. */
function earlierFiles(folder: string, stack: string): Map<string, string> {
  const path = join(folder, RECORD);
  if (!existsSync(path)) {
    if (existsSync(folder) && readdirSync(folder).length > 0)
      throw refusal(folder, `holds files that ${WRITER} did not write`, 'Give --out a folder of its own.');
    return new Map();
  }
  const record = parseJson(recordSchema, readFileSync(path, 'utf8'));
  if (!record) throw notOurs(folder, RECORD);
  if (record.stack !== stack) {
    throw refusal(
      folder,
      `holds the stack ${record.stack}, which Terraform would destroy to make ${stack}`,
      'Give each manifest its own --out. If that stack is to go, move the folder away first.',
    );
  }
  return new Map(Object.entries(record.files));
}

/** Whether replacing the file loses nothing: it is absent, or it has one of these hashes. */
function isReplaceable(path: string, hashes: readonly (string | undefined)[]): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  return !stats || (stats.isFile() && hashes.includes(sha256(readFileSync(path))));
}

function replaceFiles(folder: string, { stack, files, facts }: Output): void {
  const earlier = earlierFiles(folder, stack);
  const next = new Map([...files].map(([name, content]) => [name, sha256(content)]));
  for (const name of new Set([...earlier.keys(), ...next.keys()])) {
    if (!isReplaceable(join(folder, name), [earlier.get(name), next.get(name)])) throw notOurs(folder, name);
  }

  for (const [name, content] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  for (const name of earlier.keys()) if (!next.has(name)) rmSync(join(folder, name), { force: true });
  // Last, so that a run which was cut short still fails Terraform's plan as stale.
  const record = { writtenBy: WRITER, stack, ...facts, files: Object.fromEntries(next) };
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
