import * as z from 'zod';
import type { HttpClient } from '../clients/http/client.ts';
import { readRecord, writeRecord } from '../clients/nomad/records.ts';
import type { VariablePath } from '../clients/nomad/variables.ts';
import { SECOND } from '../core/clock.ts';
import { coalesce } from '../core/coalesce.ts';
import { digest } from '../core/digest.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { parseJson } from '../core/parse-json.ts';
import { retry, type Timing } from '../core/retry.ts';
import type { ClusterObject } from '../kinds/collection.ts';

const PAGES = '0123456789abcdef'.split('');
/** Pages fill unevenly, so a fifth of their room is left over. */
const CAPACITY = PAGES.length * 64 * 1024 * 0.8;
/** A binding rule's key, and an entry without its owner, take no more than this. */
const ENTRY_BYTES = 90;
const CONFLICT_TIMEOUT = 20 * SECOND;

const entry = z.object({
  owner: z.string(),
  /** The object's `CreateIndex`, so that the entry does not apply to a later object of the same name. */
  created: z.number(),
  /** Of an auth method: its revision after our last write, and digests of its settings and its secrets' versions. */
  sent: z.object({ revision: z.number(), settings: z.string(), secrets: z.string() }).optional(),
  masked: z.array(z.string()).readonly().optional(),
  /** Of a variable: the items that its owner has declared, and not yet pruned. */
  parts: z.array(z.string()).readonly().optional(),
});

type Entry = z.output<typeof entry>;
export type LastWrite = NonNullable<Entry['sent']>;

const pageOf = (key: string): string => digest(key, 1);
const pathOf = (page: string): VariablePath => ({ namespace: 'default', path: `nomad-steward/_acl/${page}` });

/** Nobody owns an object whose line cannot be read, and so nobody prunes it. */
const parse = (line: string | undefined): Entry | undefined => parseJson(entry, line);

/**
 * Who owns each ACL object of a Nomad cluster. All manifests share it. A variable holds 64 KiB, so it is spread over
 * sixteen. An entry is made after its object, so a run that is cut short owns too little and never too much.
 */
export class Ledger {
  readonly #nomad: HttpClient;
  readonly #timing: Timing;
  readonly #owner: string;
  /** The entries as JSON, by key, as they were when the run read them. */
  readonly #lines: ReadonlyMap<string, string>;
  readonly #stale = new Set<string>();
  readonly #pages = new Map(
    PAGES.map((page) => {
      const pending = new Map<string, Entry | undefined>();
      return [page, { pending, flush: coalesce(() => this.#flush(page, pending)) }];
    }),
  );

  private constructor(nomad: HttpClient, timing: Timing, owner: string, lines: ReadonlyMap<string, string>) {
    this.#nomad = nomad;
    this.#timing = timing;
    this.#owner = owner;
    this.#lines = lines;
  }

  static async read(nomad: HttpClient, timing: Timing, owner: string): Promise<Ledger> {
    const pages = await Promise.all(PAGES.map((page) => readRecord(nomad, pathOf(page))));
    return new Ledger(nomad, timing, owner, new Map(pages.flatMap(({ items }) => [...items])));
  }

  entryOf(key: string, { created }: ClusterObject): Entry | undefined {
    const found = parse(this.#lines.get(key));
    return found?.created === created ? found : undefined;
  }

  /** The names of our objects whose keys start with `prefix`. */
  namesUnder(prefix: string): string[] {
    return [...this.#lines].flatMap(([key, line]) =>
      key.startsWith(prefix) && parse(line)?.owner === this.#owner ? key.slice(prefix.length) : [],
    );
  }

  /** Marks our entries whose object is gone. They are removed when their page is next written. */
  retain(exists: (key: string) => boolean): void {
    for (const [key, line] of this.#lines)
      if (!exists(key) && parse(line)?.owner === this.#owner) this.#stale.add(key);
  }

  /** Refuses, before anything is written, more new objects than there is room to record. */
  checkRoom(names: readonly string[]): void {
    const bytes = [
      ...[...this.#lines].map(([key, line]) => key.length + line.length),
      ...names.map((name) => name.length + this.#owner.length + ENTRY_BYTES),
    ].reduce((sum, size) => sum + size, 0);
    if (names.length === 0 || bytes <= CAPACITY) return;
    throw new StewardError(
      'too-many',
      `There is no room to record the ownership of ${names.length} more objects`,
      {
        remedy: 'Declare fewer, or give them shorter names. A cluster holds about 6,000.',
      },
    );
  }

  record(
    key: string,
    { created }: ClusterObject,
    { sent, masked, parts }: Omit<Entry, 'owner' | 'created'>,
  ): Promise<void> {
    const value = { owner: this.#owner, created, sent, masked, parts };
    return JSON.stringify(value) === this.#lines.get(key) ? Promise.resolve() : this.#put(key, value);
  }

  forget(key: string): Promise<void> {
    return this.#put(key, undefined);
  }

  async #put(key: string, value: Entry | undefined): Promise<void> {
    const page = this.#pages.get(pageOf(key));
    page?.pending.set(key, value);
    const otherOwner = (await page?.flush())?.get(key);
    if (otherOwner)
      throw new StewardError('conflict', `${otherOwner} took it meanwhile`, { remedy: 'Plan again.' });
  }

  /** Writes all that is pending on a page at once, and returns who else has claimed any of it since the plan. */
  #flush(page: string, pending: Map<string, Entry | undefined>): Promise<Map<string, string>> {
    const batch = [...pending];
    pending.clear();
    const attempt = async (): Promise<Map<string, string>> => {
      const { items: lines, index } = await readRecord(this.#nomad, pathOf(page));
      const isUntouched = (key: string): boolean => lines.get(key) === this.#lines.get(key);
      const otherOwners = new Map<string, string>();
      for (const key of lines.keys()) if (this.#stale.has(key) && isUntouched(key)) lines.delete(key);
      for (const [key, value] of batch) {
        const owner = isUntouched(key) ? undefined : parse(lines.get(key))?.owner;
        if (owner && owner !== this.#owner) otherOwners.set(key, owner);
        else if (value) lines.set(key, JSON.stringify(value));
        else lines.delete(key);
      }
      await writeRecord(this.#nomad, pathOf(page), { items: lines, index });
      return otherOwners;
    };
    return retry(this.#timing, CONFLICT_TIMEOUT, attempt, (error) => hasCode(error, 'conflict'));
  }
}
