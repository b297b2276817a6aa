import { dirname, relative, resolve } from 'node:path';
import * as z from 'zod';
import { messageOf, StewardError } from '../../core/errors.ts';
import { readTextFile, readVerbatim } from '../../core/text-file.ts';
import { HALF_CHARACTER, hasHalfCharacter, wasGarbled } from '../../core/utf8.ts';
import { anySetting, type Hint, type Mapping } from '../../values/hints.ts';
import { camelCase, fold } from '../../values/spelling.ts';
import {
  layersOf,
  mergedEntries,
  removalsSince,
  topmost,
  whyLost,
  type Layer,
  type Removal,
} from './overlay.ts';
import { inside, isMapping, pathKey, typedAt, type Place, type Path, type Source } from './place.ts';
import { keysOf, memberFor, scalar, suggestKey, unwrap, type Schema } from './schemas.ts';
import { readSource } from './source.ts';

/** Aliases and included files can make a small manifest stand for a vast one. */
const MAX_EXPANDED_BYTES = 32 * 2 ** 20;
const BYTES_PER_VALUE = 256;

type Keys = ReadonlySet<string>;

export interface Diagnostic {
  readonly place: Place;
  readonly message: string;
}

/**
 * Rewrites a manifest from any spelling that people use into the one that the schema takes, and copies in the files
 * that it names. What does not fit is left as it is, for the schema to refuse.
 */
export class Normaliser {
  readonly errors: Diagnostic[] = [];
  readonly warnings: Diagnostic[] = [];
  /** Secrets that are not in AWS. */
  readonly localSecrets: Place[] = [];
  /** Objects whose `from` file could not be loaded. Their other faults may follow from that, and are not shown. */
  readonly #incomplete = new Set<string>();
  readonly #places = new Map<string, Place>();
  /** The file that each `{ file: PATH }` was replaced from. */
  readonly #files = new Map<string, string>();
  /** For an included file whose own product drops the keys that it does not know. */
  readonly #droppedIn = new Map<Source, (key: string) => boolean>();
  /** The entries whose `null` has removed something of an included file. */
  readonly #removed = new Set<string>();
  readonly #env: NodeJS.ProcessEnv;
  readonly #folder: string | undefined;
  #bytes = 0;

  /** With `folder`, the paths of secrets' files are made relative to it. */
  constructor(env: NodeJS.ProcessEnv, folder?: string) {
    this.#env = env;
    this.#folder = folder;
  }

  /** Where the value at `path` was written or, for a missing one, its nearest parent. */
  placeOf(path: Path): Place | undefined {
    const place =
      this.#places.get(pathKey(path)) ?? (path.length ? this.placeOf(path.slice(0, -1)) : undefined);
    return place && { ...place, path };
  }

  isInIncomplete(path: Path): boolean {
    return path.some((_, depth) => this.#incomplete.has(pathKey(path.slice(0, depth + 1))));
  }

  /** The file whose text was copied in at `path`, if any. */
  fileOf(path: Path): string | undefined {
    return this.#files.get(pathKey(path));
  }

  normalise(schema: Schema, value: unknown, place: Place): unknown {
    this.#places.set(pathKey(place.path), place);
    this.#spend(value, place);
    if ([value, place.path.at(-1)].some((one) => typeof one === 'string' && hasHalfCharacter(one)))
      this.errors.push({ place, message: HALF_CHARACTER });
    const { core, hint } = unwrap(schema);
    const respelt = hint.respell && this.#attempt(place, () => hint.respell?.(value));
    if (!hint.reference) return this.#shape(core, respelt ?? value, place);
    // A reference is one value: a `field` of the base's secret means nothing in another.
    return this.#reference(hint, this.#shape(core, topmost(value), place), place);
  }

  #spend(value: unknown, { source }: Place): void {
    this.#bytes += BYTES_PER_VALUE + (typeof value === 'string' ? value.length : 0);
    if (this.#bytes <= MAX_EXPANDED_BYTES) return;
    const message = 'its aliases and files expand past the limit of 32 MiB. Split it into several manifests.';
    throw new StewardError('invalid-manifest', `${source.file}: ${message}`);
  }

  #shape(schema: Schema, value: unknown, place: Place): unknown {
    if (schema === anySetting) return this.#setting(value, place);
    if (schema instanceof z.ZodUnion) {
      const member = memberFor(schema, value);
      return member ? this.#shape(unwrap(member).core, value, place) : topmost(value);
    }
    if (schema instanceof z.ZodArray) {
      if (!Array.isArray(value))
        return [this.normalise(schema.element, topmost(value), { ...place, path: [...place.path, 0] })];
      return value.map((item, index) => this.normalise(schema.element, item, inside(place, index)));
    }
    if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord) {
      // HCL gives a block as a list of one, and YAML gives a key with nothing under it as null.
      const mapping: unknown = Array.isArray(value) && value.length === 1 ? value[0] : (value ?? {});
      if (!isMapping(mapping)) return value;
      const layers = layersOf(mapping, place);
      return schema instanceof z.ZodObject
        ? this.#object(schema, layers)
        : this.#record(schema.valueType, layers);
    }
    const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
    return isScalar && !(schema instanceof z.ZodUnknown) ? scalar(schema, String(value)) : topmost(value);
  }

  #setting(value: unknown, place: Place): unknown {
    if (Array.isArray(value))
      return value.map((item, index) => this.normalise(anySetting, item, inside(place, index)));
    return isMapping(value) ? this.#record(anySetting, layersOf(value, place)) : (typedAt(place) ?? value);
  }

  #record(valueType: Schema, layers: readonly Layer[]): Mapping {
    for (const { place } of layers.filter(({ mapping }) => Object.hasOwn(mapping, '__proto__')))
      this.errors.push({ place, message: 'cannot hold a key named __proto__.' });
    const entries = mergedEntries(layers, (written) => written).flatMap(({ key, value, at }) => {
      if (value === null && this.#removed.has(pathKey(at.path))) return [];
      if (value !== null || !at.source.isOverlay) return [[key, this.normalise(valueType, value, at)]];
      const message =
        'is null, but no earlier file gives it. Correct the name, drop the key, or give it a value such as {}.';
      this.errors.push({ place: at, message });
      return [];
    });
    return Object.fromEntries(entries);
  }

  #unknownKey(schema: z.ZodObject, written: string, place: Place): void {
    this.#spend(written, place);
    const remedy = suggestKey(schema, written);
    if (this.#droppedIn.get(place.source)?.(written))
      this.warnings.push({ place, message: `is not a known key, and is ignored. ${remedy}` });
    else this.errors.push({ place, message: `is not a known key. ${remedy}` });
  }

  /** For an included file, `beside` has the keys written next to its `from`, which override the file's. */
  #object(schema: z.ZodObject, layers: readonly Layer[], beside?: Keys): Mapping {
    const known = (name: string): [key: string, schema: Schema] | undefined =>
      keysOf(schema).get(fold(name)) ??
      (schema.def.catchall === anySetting ? [camelCase(name), anySetting] : undefined);
    const fields = new Map<string, { field: Schema; value: unknown; at: Place }>();
    const keyOf = (name: string): string => known(name)?.[0] ?? name;
    for (const entry of mergedEntries(layers, keyOf)) {
      const { key, written, value, at, twin } = entry;
      const [, field] = known(key) ?? [];
      const loss = field && unwrap(field).hint.isGathered && whyLost(entry);
      if (loss) this.errors.push({ place: entry.replaced?.by.at ?? at, message: loss });
      if (!field) this.#unknownKey(schema, written, at);
      else if (twin)
        this.errors.push({
          place: at,
          message: `is given twice, as "${twin}" and "${written}". Remove one.`,
        });
      else if (value !== null && value !== undefined && !beside?.has(key))
        fields.set(key, { field, value, at });
    }

    const normal: Mapping = {};
    for (const [key, { field, value, at }] of fields) {
      const { hint } = unwrap(field);
      if (!hint.include) continue;
      fields.delete(key);
      if (beside) {
        this.errors.push({ place: at, message: 'cannot stand in an included file. Remove it.' });
        continue;
      }
      const removals = removalsSince(layers, key, keyOf);
      const removedKeys = removals.filter(({ name }) => name === undefined).map((one) => one.key);
      Object.assign(
        normal,
        this.#include(schema, hint, value, at, new Set([...fields.keys(), ...removedKeys])),
      );
      for (const removal of removals) this.#removeIncluded(schema, normal, at.path.slice(0, -1), removal);
    }
    for (const [key, { field, value, at }] of fields) normal[key] = this.normalise(field, value, at);
    return normal;
  }

  /** Where a file's map is kept under another key, no key beside `from` replaces it, so a `null` must reach into it. */
  #removeIncluded(schema: z.ZodObject, included: Mapping, path: Path, { key, name }: Removal): void {
    const [, field] = keysOf(schema).get(fold(key)) ?? [];
    const keptAs = field && unwrap(field).hint.includedAs;
    const entries = keptAs && included[keptAs];
    if (!isMapping(entries)) return;
    for (const given of Object.keys(entries).filter((one) => name === undefined || one === name)) {
      delete entries[given];
      this.#removed.add(pathKey([...path, key, given]));
    }
  }

  #include(
    schema: z.ZodObject,
    { include: adapt, isDropped }: Hint,
    file: unknown,
    at: Place,
    beside: Keys,
  ): Mapping {
    const source = this.#attempt(at, () => {
      if (typeof file !== 'string') throw new Error('It must be the path of a file.');
      return readSource(resolve(dirname(at.source.file), file), 'hcl');
    });
    const path = at.path.slice(0, -1);
    if (!source) {
      this.#incomplete.add(pathKey(path));
      return {};
    }
    if (isDropped) this.#droppedIn.set(source, isDropped);
    const place = { path, source, written: [] };
    const content = this.#attempt(place, () => {
      if (!isMapping(source.data)) throw new Error('The file must hold keys and values.');
      return adapt?.(
        source.data,
        (message) => this.warnings.push({ place, message }),
        [...beside],
        String(path.at(-1)),
      );
    });
    if (!content) this.#incomplete.add(pathKey(path));
    return this.#object(schema, [{ mapping: content ?? {}, place }], beside);
  }

  #reference({ reference: kind, isPayload, isPlain }: Hint, value: unknown, place: Place): unknown {
    if (typeof value === 'string' && isPlain?.(value)) return value;
    const { secret, file, env, encoding, ...rest } = isMapping(value) ? value : {};
    if (secret !== undefined || Object.keys(rest).length > 0 || (file && env)) return value;
    const path = typeof file === 'string' ? resolve(dirname(place.source.file), file) : undefined;
    if (kind === 'secret' || (kind === 'plain-or-secret' && isMapping(value))) {
      this.localSecrets.push(place);
      if (!path || !isMapping(value)) return value;
      return { ...value, file: this.#folder ? relative(this.#folder, path) : path };
    }
    if (encoding !== undefined || (!path && typeof env !== 'string')) return value;
    const content = this.#attempt(place, () => {
      if (path) return isPayload ? readVerbatim(path) : readTextFile(path);
      const found = this.#env[String(env)];
      if (found === undefined) throw new Error(`The variable ${String(env)} is not set. Export it.`);
      if (wasGarbled(found)) throw new Error(`The variable ${String(env)} is not UTF-8. Export it as that.`);
      return found;
    });
    this.#spend(content, place);
    if (path) this.#files.set(pathKey(place.path), path);
    return content ?? value;
  }

  #attempt<T>(place: Place, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.errors.push({ place, message: `cannot be loaded. ${messageOf(error)}` });
      return undefined;
    }
  }
}
