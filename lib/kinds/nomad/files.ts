// Adapts the files that Nomad's CLI takes, in HCL or JSON, reading them as it does.

import { isPlainObject } from '../../core/empty.ts';
import type { Hint, Mapping } from '../../values/hints.ts';
import { fold } from '../../values/spelling.ts';

type Adapter = NonNullable<Hint['include']>;
type Warn = Parameters<Adapter>[1];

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
  const written = Object.keys(block).find((one) => fold(one) === fold(key));
  if (written === undefined) return [undefined, block];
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

export const adaptNamespace: Adapter = (file, warn, ...place) => {
  const [meta, rest] = take(adaptNamed(file, warn, ...place), 'meta');
  return meta === undefined ? rest : { ...rest, meta: asTexts('meta', meta, warn) };
};

export const adaptNodePool: Adapter = (file, ...context) => {
  const [block, beside] = take(file, 'node_pool');
  const pools = labelled(block).map(([name, settings]) => ({ ...beside, name, ...settings }));
  const [pool, another] = block === undefined ? [file] : pools;
  if (!pool || another) throw new Error('The file must hold one block `node_pool "NAME" { ... }`.');
  const [ttl = '', rest] = take(adaptNamed(pool, ...context), 'nodeIdentityTtl');
  if (ttl === '' || ttl === '0') return rest;
  // JSON may count nanoseconds.
  return { ...rest, nodeIdentityTtl: typeof ttl === 'string' ? ttl.replace(/^\d+$/, '$&ns') : ttl };
};

/** The items get a key of their own, so that plans mask them, and `items` beside `from` replace them one by one. */
export const adaptVariable: Adapter = (file, warn) => {
  const [items, others] = take(
    without(settingsOf(file), (_key, value) => value === ''),
    'items',
  );
  const [path, rest] = take(others, 'path');
  return {
    ...rest,
    path: typeof path === 'string' ? path.trim().replaceAll(/^\/+|\/+$/g, '') : path,
    maskedItems: items && asTexts('items', items, warn),
  };
};
