import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import * as consul from '../../clients/consul/records.ts';
import type { HttpReader } from '../../clients/http/client.ts';
import * as nomad from '../../clients/nomad/records.ts';
import type { VariablePath } from '../../clients/nomad/variables.ts';
import { coalesce } from '../../core/coalesce.ts';
import { digest } from '../../core/digest.ts';
import { isEmpty } from '../../core/empty.ts';
import { StewardError } from '../../core/errors.ts';
import { groupBy } from '../../core/group-by.ts';
import { memoize } from '../../core/memoize.ts';
import { parseJson } from '../../core/parse-json.ts';
import { retryConflicts } from '../../core/retry.ts';
import { claimSchema, type Claim, type Writer } from '../../kinds/collection.ts';
import { keyOf, type Existing } from '../../kinds/kind.ts';
import type { Section } from '../../manifest/acl.ts';
import { isOurs, otherOwnerOf, type Owner } from './owners.ts';

const STORES = { consul, nomad };
const FOLDER = 'nomad-steward/_acl/';
const PAGES = '0123456789abcdef'.split('');
/** What a variable holds, less a margin for its format and for entries that other runs add meanwhile. */
const PAGE_BYTES = 62 * 1024;
/** An object has no index until it is made, and a binding rule no id. */
const SAMPLE = { created: 10 ** 9, id: '0'.repeat(36) };

/** With the object's `CreateIndex`, so that the claim does not apply to a later object of the same name. */
const entry = z.object({ owner: z.string(), created: z.number() }).extend(claimSchema.shape);

/** In place of that index, from just before an object is made. Such an entry claims nothing. */
const ANNOUNCED = -1;

const pathOf = (page: string): VariablePath => ({ namespace: 'default', path: FOLDER + page });
const pageOf = (key: string): string => digest(key, 1);
/** Nobody owns an object whose line cannot be read, and so nobody prunes it. */
const claimIn = (line: string | undefined): Partial<z.output<typeof entry>> => parseJson(entry, line) ?? {};
const lineOf = (claim: Claim, created: number): string => JSON.stringify(entry.parse({ ...claim, created }));

/** A claim that a plan would record. */
export interface PlannedClaim extends Pick<Existing, 'kind' | 'name'> {
  readonly current: Existing | undefined;
  readonly claim?: Claim | undefined;
}

/**
 * Who owns the objects that have no room for a claim. All manifests share it. A Nomad variable holds 64 KiB, so it is
 * spread over sixteen. An entry is made after its object, so a run that is cut short owns too little and never too much.
 */
export class Ledger {
  readonly #owner: Owner;
  readonly #store: typeof nomad | typeof consul;
  /** The entries as JSON, by key, as they were when the run read them. */
  readonly #lines: ReadonlyMap<string, string>;
  readonly #stale = new Set<string>();
  readonly #page = memoize((page: string) => {
    const pending = new Map<string, string | undefined>();
    return { pending, flush: coalesce((writer: Writer) => this.#flush(writer, page, pending)) };
  });

  constructor(owner: Owner, lines: ReadonlyMap<string, string> = new Map()) {
    this.#owner = owner;
    this.#store = STORES[owner.cluster.type];
    this.#lines = lines;
  }

  /** A Consul credential may have no right to keys, so the ledger is read only where it can matter. */
  static async read(
    client: HttpReader,
    owner: Owner & { readonly sections: readonly Section[] },
  ): Promise<Ledger> {
    const { type } = owner.cluster;
    const sections = owner.sections.filter(({ kind }) => kind.ownerIn === 'ledger');
    if (sections.every(({ declarations }) => isEmpty(declarations))) {
      if (sections.length === 0) return new Ledger(owner);
      if (type === 'consul' && !(await consul.hasRecords(client, FOLDER))) return new Ledger(owner);
    }
    const pages = await Promise.all(PAGES.map((page) => STORES[type].readRecord(client, pathOf(page))));
    return new Ledger(owner, new Map(pages.flatMap(({ items }) => [...items])));
  }

  claimTo({ key, created }: Pick<Existing, 'key' | 'created'>): Claim | undefined {
    const found = parseJson(entry, this.#lines.get(key));
    return found?.created === created ? found : undefined;
  }

  /** Whether a run of ours set out to make this object, and did not get to record it. */
  wasAnnounced(key: string): boolean {
    const found = claimIn(this.#lines.get(key));
    return found.created === ANNOUNCED && isOurs(this.#owner, found);
  }

  /** The names of our objects whose keys start with `prefix`. */
  namesUnder(prefix: string): string[] {
    return [...this.#lines]
      .filter(([key, line]) => key.startsWith(prefix) && isOurs(this.#owner, claimIn(line)))
      .map(([key]) => key.slice(prefix.length));
  }

  /** Marks our entries whose object is gone. They are removed when their page is next written. */
  retain(exists: (key: string) => boolean): void {
    for (const key of this.namesUnder('')) if (!exists(key)) this.#stale.add(key);
  }

  /** Refuses, before anything is written, claims that there is no room to record. */
  checkRoom(planned: readonly PlannedClaim[]): void {
    const after = new Map([...this.#lines].filter(([key]) => !this.#stale.has(key)));
    const growing = new Set<string>();
    for (const [index, { kind, name, current, claim }] of planned.entries()) {
      if (!claim || kind.ownerIn !== 'ledger') continue;
      const key = current?.key ?? keyOf(kind, kind.describe ? SAMPLE.id + index : name);
      const line = lineOf(claim, current?.created ?? SAMPLE.created);
      if (line.length > (after.get(key)?.length ?? 0)) growing.add(pageOf(key));
      after.set(key, line);
    }
    const isFull = ([page, lines]: [string, [string, string][]]): boolean =>
      growing.has(page) && Buffer.byteLength(lines.flat().join('')) > PAGE_BYTES;
    if (growing.size === 0 || ![...groupBy([...after], ([key]) => pageOf(key))].some(isFull)) return;
    throw new StewardError('too-many', 'There is no room to record the ownership of all that is declared', {
      remedy:
        "Declare fewer objects or items, or shorten their names. A cluster holds about 6,000 objects, or 600 KiB of items' names.",
    });
  }

  /** Forgets our entries whose object is gone, and deletes the pages that hold nothing. */
  async tidy(writer: Writer): Promise<void> {
    await Promise.all(PAGES.map((page) => this.#page(page).flush(writer)));
  }

  /** If the run is then cut short, the next one does not take its object for someone else's, which it would spare (R1). */
  announce(writer: Writer, { kind, name }: Pick<Existing, 'kind' | 'name'>, claim: Claim): Promise<void> {
    return this.record(writer, { kind, key: keyOf(kind, name), created: ANNOUNCED }, claim);
  }

  /** Records a claim or, with none, forgets the object. */
  async record(
    writer: Writer,
    { kind, key, created }: Pick<Existing, 'kind' | 'key' | 'created'>,
    claim: Claim | undefined,
  ): Promise<void> {
    const line = claim && lineOf(claim, created);
    if (kind.ownerIn !== 'ledger') return;
    const { pending, flush } = this.#page(pageOf(key));
    pending.set(key, line);
    const otherOwner = (await flush(writer)).get(key);
    if (otherOwner)
      throw new StewardError('conflict', `${otherOwner} took it meanwhile`, { remedy: 'Plan again.' });
  }

  /** Writes all that is pending on a page at once, and returns who else has claimed any of it since the plan. */
  #flush(
    { client, timing }: Writer,
    page: string,
    pending: Map<string, string | undefined>,
  ): Promise<Map<string, string>> {
    const batch = [...pending];
    pending.clear();
    return retryConflicts(timing, async () => {
      const { items: lines, index } = await this.#store.readRecord(client, pathOf(page));
      const before = new Map(lines);
      const isUntouched = (key: string): boolean => lines.get(key) === this.#lines.get(key);
      const otherOwners = new Map<string, string>();
      for (const key of lines.keys()) if (this.#stale.has(key) && isUntouched(key)) lines.delete(key);
      for (const [key, line] of batch) {
        const meanwhile = isUntouched(key) ? {} : claimIn(lines.get(key));
        const otherOwner = otherOwnerOf(this.#owner, meanwhile);
        // What looked missing, or like an object with no owner, had just been made by another run of ours.
        const { adoptedAt, created } = claimIn(line);
        const isGuess = created === ANNOUNCED || (adoptedAt !== undefined && !this.#lines.has(key));
        const wasMadeByUs = meanwhile.owner !== undefined && isGuess;
        if (otherOwner) otherOwners.set(key, otherOwner);
        else if (!line) lines.delete(key);
        else if (!wasMadeByUs) lines.set(key, line);
      }
      if (lines.size === 0 && index > 0) await this.#store.deleteRecordAt(client, pathOf(page), index);
      else if (!isDeepStrictEqual(lines, before))
        await this.#store.writeRecord(client, pathOf(page), { items: lines, index });
      return otherOwners;
    });
  }
}
