import * as z from 'zod';
import * as consul from '../../clients/consul/records.ts';
import type { HttpReader } from '../../clients/http/client.ts';
import * as nomad from '../../clients/nomad/records.ts';
import type { VariablePath } from '../../clients/nomad/variables.ts';
import { coalesce } from '../../core/coalesce.ts';
import { digest } from '../../core/digest.ts';
import { isEmpty } from '../../core/empty.ts';
import { StewardError } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import { parseJson } from '../../core/parse-json.ts';
import { retryConflicts } from '../../core/retry.ts';
import { claimSchema, type Claim, type Writer } from '../../kinds/collection.ts';
import type { Existing } from '../../kinds/kind.ts';
import type { Section } from '../../manifest/acl.ts';
import type { Owner } from './owners.ts';

const STORES = { consul, nomad };
const FOLDER = 'nomad-steward/_acl/';
const PAGES = '0123456789abcdef'.split('');
/** Pages fill unevenly, so a fifth of their room is left over. */
const CAPACITY = PAGES.length * 64 * 1024 * 0.8;
/** A binding rule's key, and an entry without its owner, take no more than this. */
const ENTRY_BYTES = 90;

/** With the object's `CreateIndex`, so that the claim does not apply to a later object of the same name. */
const entry = z.object({ owner: z.string(), created: z.number() }).extend(claimSchema.shape);

const pathOf = (page: string): VariablePath => ({ namespace: 'default', path: FOLDER + page });
/** Nobody owns an object whose line cannot be read, and so nobody prunes it. */
const ownerIn = (line: string | undefined): string | undefined => parseJson(entry, line)?.owner;

/**
 * Who owns the objects that have no room for a claim. All manifests share it. A Nomad variable holds 64 KiB, so it is
 * spread over sixteen. An entry is made after its object, so a run that is cut short owns too little and never too much.
 */
export class Ledger {
  readonly #owner: string;
  readonly #store: typeof nomad | typeof consul;
  /** The entries as JSON, by key, as they were when the run read them. */
  readonly #lines: ReadonlyMap<string, string>;
  readonly #stale = new Set<string>();
  readonly #page = memoize((page: string) => {
    const pending = new Map<string, string | undefined>();
    return { pending, flush: coalesce((writer: Writer) => this.#flush(writer, page, pending)) };
  });

  constructor({ cluster, owner }: Owner, lines: ReadonlyMap<string, string> = new Map()) {
    this.#owner = owner;
    this.#store = STORES[cluster.type];
    this.#lines = lines;
  }

  /** A Consul credential may have no right to keys, so the ledger is read only where it can matter. */
  static async read(
    client: HttpReader,
    owner: Owner & { readonly sections: readonly Section[] },
    seeksUndeclared: boolean,
  ): Promise<Ledger> {
    const { type } = owner.cluster;
    const sections = owner.sections.filter(({ kind }) => kind.ownerIn === 'ledger');
    if (sections.every(({ declarations }) => isEmpty(declarations))) {
      if (sections.length === 0 || !seeksUndeclared) return new Ledger(owner);
      if (type === 'consul' && !(await consul.hasRecords(client, FOLDER))) return new Ledger(owner);
    }
    const pages = await Promise.all(PAGES.map((page) => STORES[type].readRecord(client, pathOf(page))));
    return new Ledger(owner, new Map(pages.flatMap(({ items }) => [...items])));
  }

  claimTo({ key, created }: Pick<Existing, 'key' | 'created'>): Claim | undefined {
    const found = parseJson(entry, this.#lines.get(key));
    return found?.created === created ? found : undefined;
  }

  /** The names of our objects whose keys start with `prefix`. */
  namesUnder(prefix: string): string[] {
    return [...this.#lines]
      .filter(([key, line]) => key.startsWith(prefix) && ownerIn(line) === this.#owner)
      .map(([key]) => key.slice(prefix.length));
  }

  /** Marks our entries whose object is gone. They are removed when their page is next written. */
  retain(exists: (key: string) => boolean): void {
    for (const key of this.namesUnder('')) if (!exists(key)) this.#stale.add(key);
  }

  /** Refuses, before anything is written, more new objects than there is room to record. */
  checkRoom(objects: readonly Pick<Existing, 'kind' | 'name'>[]): void {
    const names = objects.filter(({ kind }) => kind.ownerIn === 'ledger').map(({ name }) => name);
    const bytes = [
      ...[...this.#lines].map(([key, line]) => key.length + line.length),
      ...names.map((name) => name.length + this.#owner.length + ENTRY_BYTES),
    ].reduce((sum, size) => sum + size, 0);
    if (names.length === 0 || bytes <= CAPACITY) return;
    throw new StewardError(
      'too-many',
      `There is no room to record the ownership of ${names.length} more objects`,
      { remedy: 'Declare fewer, or give them shorter names. A cluster holds about 6,000.' },
    );
  }

  /** Records a claim or, with none, forgets the object. */
  async record(writer: Writer, { kind, key, created }: Existing, claim: Claim | undefined): Promise<void> {
    const line = claim && JSON.stringify(entry.parse({ ...claim, created }));
    if (kind.ownerIn !== 'ledger' || line === this.#lines.get(key)) return;
    const { pending, flush } = this.#page(digest(key, 1));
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
      const isUntouched = (key: string): boolean => lines.get(key) === this.#lines.get(key);
      const otherOwners = new Map<string, string>();
      for (const key of lines.keys()) if (this.#stale.has(key) && isUntouched(key)) lines.delete(key);
      for (const [key, line] of batch) {
        const owner = isUntouched(key) ? undefined : ownerIn(lines.get(key));
        if (owner && owner !== this.#owner) otherOwners.set(key, owner);
        else if (line) lines.set(key, line);
        else lines.delete(key);
      }
      await this.#store.writeRecord(client, pathOf(page), { items: lines, index });
      return otherOwners;
    });
  }
}
