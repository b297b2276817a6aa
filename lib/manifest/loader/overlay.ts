import { shownPath } from '../../core/text-file.ts';
import type { Mapping } from '../../values/hints.ts';
import { inside, isMapping, type Place } from './place.ts';

export interface Layer {
  readonly mapping: Mapping;
  readonly place: Place;
}

/** One mapping as several files give it, the base first. It is merged only once the schema says which keys are one. */
export class Overlay {
  readonly layers: readonly Layer[];

  constructor(layers: readonly Layer[]) {
    this.layers = layers;
  }
}

export const layersOf = (value: Mapping | Overlay, place: Place): readonly Layer[] =>
  value instanceof Overlay ? value.layers : [{ mapping: value, place }];

/** What the last file gives, where a value is replaced and not merged. */
export const topmost = (value: unknown): unknown =>
  value instanceof Overlay ? value.layers.at(-1)?.mapping : value;

export interface Entry {
  readonly key: string;
  readonly written: string;
  readonly value: unknown;
  readonly at: Place;
  /** Another spelling of this key, earlier in the same file. */
  readonly twin?: string | undefined;
  /** What an earlier file gave, and a later one put its own value in place of. */
  readonly replaced?: { readonly was: Entry; readonly by: Entry } | undefined;
}

/** Mappings merge, anything else replaces, and `null` removes what an earlier file gave. */
export function mergedEntries(layers: readonly Layer[], keyOf: (written: string) => string): Entry[] {
  const merged = new Map<string, Entry>();
  const given = new Set<string>();
  const twins: Entry[] = [];
  for (const { mapping, place } of layers) {
    const spellings = new Map<string, string>();
    for (const [written, value] of Object.entries(mapping)) {
      const key = keyOf(written);
      const entry = { key, written, value, at: inside(place, key, written), twin: spellings.get(key) };
      const earlier = merged.get(key);
      if (value !== null && value !== undefined) spellings.set(key, written);

      if (entry.twin) twins.push(entry);
      else if (value === null && given.has(key)) merged.delete(key);
      else if (!earlier) merged.set(key, entry);
      else if (isMapping(value) && isMapping(earlier.value))
        merged.set(key, {
          ...entry,
          replaced: earlier.replaced,
          value: new Overlay([...layersOf(earlier.value, earlier.at), { mapping: value, place: entry.at }]),
        });
      else if (value !== undefined) merged.set(key, { ...entry, replaced: { was: earlier, by: entry } });
      given.add(key);
    }
  }
  return [...merged.values(), ...twins];
}

/** Why a value that several files gather would lose a file's part. Only a list replaces, and only that of its own base. */
export function whyLost({ replaced }: Entry): string | undefined {
  if (!replaced?.was.value) return undefined;
  const { was, by } = replaced;
  const places = was.value instanceof Overlay ? was.value.layers.map(({ place }) => place) : [was.at];
  const lost = places.find(({ source }) => isMapping(by.value) || !by.at.source.bases?.has(source.file));
  return (
    lost &&
    `would replace what ${shownPath(lost.source.file)} gives. Write both as maps with a name for each entry, which merge.`
  );
}

const nullsIn = (value: unknown): string[] =>
  isMapping(value) ? Object.keys(value).filter((key) => value[key] === null) : [];

/** A key that is set to `null` or, with `name`, one entry of its map. */
export interface Removal {
  readonly key: string;
  readonly name?: string;
}

/**
 * What is set to `null` in the last file that gives the key `since`, or in a later one. In that file itself a whole key
 * counts as left out, since YAML reads a heading with nothing under it as `null`.
 */
export function removalsSince(
  layers: readonly Layer[],
  since: string,
  keyOf: (written: string) => string,
): Removal[] {
  const start = layers.findLastIndex(({ mapping }) => Object.keys(mapping).map(keyOf).includes(since));
  return layers.slice(start).flatMap(({ mapping }, filesLater) =>
    Object.entries(mapping).flatMap(([written, value]): Removal[] => {
      const key = keyOf(written);
      return value === null && filesLater > 0 ? [{ key }] : nullsIn(value).map((name) => ({ key, name }));
    }),
  );
}
