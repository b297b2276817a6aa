import * as z from 'zod';
import { ifMissing, OWN_KEYS } from '../../clients/consul/records.ts';
import { needing } from '../../clients/consul/rights.ts';
import type { HttpReader } from '../../clients/http/client.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { decodeUtf8 } from '../../core/utf8.ts';
import { inAws, payload, titleOf, type Reference } from '../../values/references.ts';
import { text } from '../../values/text.ts';
import { changedMeanwhile, type ClusterObject, type Collection } from '../collection.ts';
import { defineKind } from '../kind.ts';
import { isPrintable, NOT_PRINTABLE } from './keys.ts';

/** Consul's default `kv_max_value_size`. */
const MAX_BYTES = 512 * 1024;
const TOO_LARGE = 'is over the limit of 512 KiB. Split it over several keys.';

interface Key {
  readonly value: Reference;
  readonly flags?: number | undefined;
  readonly isLocked?: boolean;
}

const fits = (value: string): boolean => Buffer.byteLength(value) <= MAX_BYTES;

const name = text
  .refine(
    (key) => key.split('/').every((part) => !/^\.{0,2}$/.test(part)),
    'must be a path such as app/db/password, with no empty part, `.` or `..`.',
  )
  .refine(isPrintable, NOT_PRINTABLE)
  .refine((key) => !key.startsWith(OWN_KEYS), `is under ${OWN_KEYS}, where Steward keeps its records.`);

const key = z
  .strictObject({
    value: payload.describe('Its value, byte for byte, of up to 512 KiB.'),
    flags: z.int().min(0).optional().describe('The number that Consul stores beside the value.'),
  })
  .refine(({ value }) => typeof value !== 'string' || fits(value), TOO_LARGE);

/** No declared value holds half a character, so bytes that are not text differ from every one. */
const NOT_TEXT = '\uD800';

const pair = z
  .object({
    Key: z.string(),
    Value: z.string().nullable(),
    Flags: z.number(),
    Session: z.string().optional(),
    CreateIndex: z.number(),
    ModifyIndex: z.number(),
  })
  .transform((wire): ClusterObject<Key> => ({
    id: wire.Key,
    name: wire.Key,
    created: wire.CreateIndex,
    revision: wire.ModifyIndex,
    spec: {
      value: new Sensitive(decodeUtf8(Buffer.from(wire.Value ?? '', 'base64')) ?? NOT_TEXT),
      flags: wire.Flags,
      isLocked: Boolean(wire.Session),
    },
  }));

const routeOf = (path: string): string => `/v1/kv/${path.split('/').map(encodeURIComponent).join('/')}`;
const ifDenied = (path: string): ReturnType<typeof needing> => needing(`key "${path}" { policy = "write" }`);

/** By now a reference has been read, so a value is `Sensitive` or the manifest's own text. */
function contentOf({ value }: Key): Sensitive {
  if (value instanceof Sensitive) return value;
  if (typeof value === 'string') return new Sensitive(value);
  throw new Error("The reference in a key's value was not read.");
}

const holds = (stored: Key, declared: Key): boolean =>
  contentOf(stored).reveal() === contentOf(declared).reveal() && stored.flags === (declared.flags ?? 0);

async function find(client: HttpReader, path: string): Promise<ClusterObject<Key> | undefined> {
  const reading = client.get(routeOf(path), z.tuple([pair]));
  const [found] = await reading.catch(ifMissing).catch(ifDenied(path));
  return found;
}

export async function readKey(client: HttpReader, path: string): Promise<Sensitive | undefined> {
  const found = await find(client, path);
  return found && contentOf(found.spec);
}

const collection: Collection<Key> = {
  find,
  async write({ client }, { name: path, spec, current }) {
    const query = { cas: current?.revision ?? 0, flags: spec.flags };
    await client
      .send({ method: 'PUT', path: routeOf(path), query, text: contentOf(spec), repeatable: true })
      .catch(ifDenied(path));
    // A write that is repeated after a lost reply loses its check, so what counts is what the key now holds.
    const written = await find(client, path);
    if (written && holds(written.spec, spec)) return written;
    throw changedMeanwhile();
  },
  async remove({ client }, { id, revision }) {
    const isGone = await client
      .send({ method: 'DELETE', path: routeOf(id), query: { cas: revision }, reply: z.boolean() })
      .catch(ifDenied(id));
    if (!isGone) throw changedMeanwhile();
  },
};

function refuses(before: Key | undefined, after: Key | undefined): string | undefined {
  // Consul itself lets anyone write over a lock.
  if (before?.isLocked) return 'A session holds its lock. Release the lock, or declare another key.';
  return !after || fits(contentOf(after).reveal()) ? undefined : `Its value ${TOO_LARGE}`;
}

const declarations = z
  .record(name, key)
  .default({})
  .describe("Keys of Consul's store, each by its whole path. Other keys are never touched.");

export const keys = defineKind(declarations, {
  name: 'key',
  category: 'data',
  ownerIn: 'ledger',
  namesHaveCase: true,
  mayBeLacking: false,
  collection,
  links: [],
  isImported: false,
  comparable: ({ value, flags }) => ({ value, flags: flags || undefined }),
  widens: ({ field, after }, _isNew, { value }) =>
    field === 'value' && after && inAws(value)
      ? `whoever may read this key gains a value of ${titleOf(value)}`
      : undefined,
  refuses,
  refusesRemoval: (spec) => refuses(spec, undefined),
});
