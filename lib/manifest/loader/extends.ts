import { dirname, resolve } from 'node:path';
import { hasCode, messageOf, type StewardError } from '../../core/errors.ts';
import { shownPath } from '../../core/text-file.ts';
import { fold } from '../../values/spelling.ts';
import { Overlay, type Layer } from './overlay.ts';
import { isMapping, type Source } from './place.ts';
import { readSource } from './source.ts';
import { syntaxError } from './syntax-error.ts';

const MAX_DEPTH = 8;
const MAX_FILES = 64;

const isExtends = (key: string): boolean => fold(key) === 'extends';
/** A home for YAML anchors. */
const isIgnored = (key: string): boolean => /^x-/i.test(key);

const refusal = (source: Source, key: string, message: string): StewardError =>
  syntaxError(source.file, `extends ${message}`, { line: source.lineOf([key]) });

function readBase(source: Source, key: string, file: string): Source {
  try {
    return readSource(file, 'yaml');
  } catch (error) {
    throw hasCode(error, 'unreadable-file')
      ? refusal(source, key, `cannot be loaded. ${messageOf(error)}`)
      : error;
  }
}

/** A manifest over all that it extends. A base that is reached twice is merged once, or it would undo later ones. */
export function withBases(manifest: Source): unknown {
  const layers: Layer[] = [];
  const seen = new Set<string>();
  const basesOf = new Map<string, string[]>();

  function add(source: Source, chain: readonly string[]): void {
    if (!isMapping(source.data)) throw syntaxError(source.file, 'must hold keys and values.');
    const entries = Object.entries(source.data);
    const direct: string[] = [];
    for (const [key, value] of entries.filter(([name]) => isExtends(name))) {
      for (const path of [value ?? []].flat()) {
        if (typeof path !== 'string')
          throw refusal(source, key, 'must be the path of a file, or a list of them.');
        const file = resolve(dirname(source.file), path);
        if (chain.includes(file))
          throw refusal(source, key, `leads back to ${shownPath(file)}. Remove one link of that circle.`);
        direct.push(file);
        if (seen.has(file)) continue;
        if (chain.length > MAX_DEPTH)
          throw refusal(source, key, `goes deeper than the limit of ${MAX_DEPTH} files. Merge some.`);
        seen.add(file);
        if (seen.size > MAX_FILES)
          throw refusal(source, key, `reaches more than the limit of ${MAX_FILES} files. Merge some.`);
        add(readBase(source, key, file), [...chain, file]);
      }
    }
    const mapping = Object.fromEntries(entries.filter(([key]) => !isExtends(key) && !isIgnored(key)));
    const isOverlay = layers.length > 0;
    const bases = new Set(direct.flatMap((file) => [file, ...(basesOf.get(file) ?? [])]));
    basesOf.set(source.file, [...bases]);
    layers.push({ mapping, place: { path: [], source: { ...source, isOverlay, bases }, written: [] } });
  }

  // The schema says what is wrong with anything else.
  if (!isMapping(manifest.data)) return manifest.data;
  add(manifest, [manifest.file]);
  return new Overlay(layers);
}
