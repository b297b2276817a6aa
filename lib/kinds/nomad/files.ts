// Adapts the files that Nomad's CLI takes, in HCL or JSON, reading them as it does.

import { isEmpty, isPlainObject } from '../../core/empty.ts';
import type { Adapter, Mapping, Warn } from '../../values/hints.ts';
import { mapValues } from '../../values/references.ts';
import { fold } from '../../values/spelling.ts';

/** What a file has if it was printed from a cluster. */
const FILLED_IN = /^(hash|(create|modify)(index|time))$/;

/** The blocks under one key. HCL gives a list, and JSON gives the one block bare. */
export const blocksOf = (value: unknown): Mapping[] => [value].flat().filter(isPlainObject);

/** The blocks of `KEY "LABEL" { ... }`, each with its label. */
export const labelled = (value: unknown): [label: string, block: Mapping][] =>
  blocksOf(value)
    .flatMap((block) => Object.entries(block))
    .flatMap(([label, blocks]) => blocksOf(blocks).map((block): [string, Mapping] => [label, block]));

/** The value of a key in any spelling, and the other keys. */
export function take(block: Mapping, key: string): [value: unknown, rest: Mapping] {
  const [written, twin] = Object.keys(block).filter((one) => fold(one) === fold(key));
  if (written === undefined) return [undefined, block];
  if (twin) throw new Error(`It has both "${written}" and "${twin}". Merge them.`);
  const { [written]: value, ...rest } = block;
  return [value, rest];
}

const without = (block: Mapping, isDropped: (key: string, value: unknown) => boolean): Mapping =>
  Object.fromEntries(Object.entries(block).filter(([key, value]) => !isDropped(key, value)));

const settingsOf = (file: Mapping): Mapping =>
  without(file, (key, value) => value === null || FILLED_IN.test(fold(key)));

/** For a kind whose name is its key in the manifest. */
export const adaptNamed: Adapter = (file, warn, _beside, name) => {
  const [written = name, rest] = take(settingsOf(file), 'name');
  if (written !== name)
    warn(
      `is called ${JSON.stringify(written)} in its file. Steward gives it the name that it is declared by.`,
    );
  return rest;
};

/** Nomad merges repeated blocks of the user's own keys, and stores a bare `true` as `1`. */
function asTexts(key: string, value: unknown, warn: Warn): unknown {
  if (blocksOf(value).length !== [value].flat().length) return value;
  const entries = blocksOf(value).flatMap((block) => Object.entries(block));
  if (entries.some(([, one]) => typeof one === 'boolean'))
    warn(
      `has a bare true or false in \`${key}\`. Like Nomad, Steward reads it as 1 or 0. Quote it to keep the word.`,
    );
  return Object.fromEntries(
    entries.map(([name, one]) => [
      name,
      typeof one === 'boolean' || typeof one === 'number' ? String(Number(one)) : one,
    ]),
  );
}

/**
 * In Nomad's files and replies, `allowed = []` allows only the default pool or cluster. To Steward an empty list is
 * the same as none, which allows all, so the default is put in it.
 */
export function withDefaultAllowed(choice: unknown): unknown {
  if (Array.isArray(choice)) return choice.map(withDefaultAllowed);
  if (!isPlainObject(choice)) return choice;
  const [allowed, rest] = take(choice, 'allowed');
  if (!Array.isArray(allowed) || allowed.length > 0) return choice;
  // Nomad refuses the two lists together, so beside `denied` an empty one says nothing.
  if (!isEmpty(take(rest, 'denied')[0])) return rest;
  return { ...rest, allowed: [take(rest, 'default')[0] || 'default'] };
}

export const adaptNamespace: Adapter = (file, warn, ...place) =>
  Object.fromEntries(
    Object.entries(adaptNamed(file, warn, ...place)).map(([key, value]) => [
      key,
      fold(key) === 'meta' ? asTexts('meta', value, warn) : withDefaultAllowed(value),
    ]),
  );

/** Nomad reads a pool's file as HCL 2, in which `$${` and `%%{` are escapes. */
const unescaped = (settings: Mapping): object =>
  mapValues(settings, (value) =>
    typeof value === 'string' ? value.replaceAll(/([$%])\1\{/g, '$1{') : value,
  );

export const adaptNodePool: Adapter = (file, ...context) => {
  const [block, beside] = take(file, 'node_pool');
  const pools = labelled(block).map(([name, settings]) => ({ ...beside, name, ...unescaped(settings) }));
  const [pool, another] = block === undefined ? [file] : pools;
  if (!pool || another) throw new Error('The file must hold one block `node_pool "NAME" { ... }`.');
  const [ttl = '', rest] = take(adaptNamed(pool, ...context), 'nodeIdentityTtl');
  if (ttl === '' || ttl === '0') return rest;
  // JSON may count nanoseconds.
  return { ...rest, nodeIdentityTtl: typeof ttl === 'string' ? ttl.replace(/^\d+$/, '$&ns') : ttl };
};

/** The items get a key of their own, so that plans mask them, and `items` beside `from` replace them one by one. */
export const adaptVariable: Adapter = (file, warn, beside, key) => {
  const [items, others] = take(
    without(settingsOf(file), (_key, value) => value === ''),
    'items',
  );
  const [written, rest] = take(others, 'path');
  const path = typeof written === 'string' ? written.trim().replaceAll(/^\/+|\/+$/g, '') : written;
  // A file that was copied for staging must not write to the path of production.
  const [keyAsPath] = key.split('@');
  if (typeof path === 'string' && key.includes('/') && keyAsPath !== path && !beside.includes('path'))
    throw new Error(`Its file has another path, ${path}. Write the \`path\` that you mean beside \`from\`.`);
  return { ...rest, path, maskedItems: items && asTexts('items', items, warn) };
};
