// A config entry has no schema here, so that Steward takes the kinds and settings of any Consul. Consul reads a key in
// any case, text for a number, and a list of one for its item. These few tables say where that is not so.

import { isEmpty, isPlainObject } from '../../core/empty.ts';
import { camelCase, fold } from '../../values/spelling.ts';
import { anyDuration } from '../wire.ts';

/** An entry's settings. Outside what Consul passes on unread, its keys are in camelCase and its values are text. */
export type Entry = Readonly<Record<string, unknown>>;

const set = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

/** Passed on unread, with their own keys and types. */
const OPAQUE = set('config arguments');
/** Maps whose keys are a user's own. */
const MAPS_OF_TEXT = set('meta add set contextExtensions');
const MAPS_OF_SETTINGS = set('subsets failover');
/** HCL cannot tell a list of one block from a block. */
const LISTS = set(`
  routes splits sources permissions header headers queryParam query listeners services paths overrides envoyExtensions
  hashPolicies targets providers verifyClaims consumers members locations parents rules matches certificates`);
/** Text, even if it reads `0` or `false`. */
const TEXT = set(`
  name description service serviceSubset defaultSubset namespace partition peer samenessGroup datacenter filter
  exact prefix suffix contains regex value fieldValue valuePrefix sectionName`);
const DURATION = /(timeout|interval|duration|ttl|ejectionTime)$/i;
/** Where zero is not the same as no value. */
const TAKES_ZERO = set('enforcingConsecutive5xx maxEjectionPercent');

/** What Consul derives, and `consul config read` prints. */
const DERIVED = set(`
  createIndex modifyIndex hash status sources.precedence
  sources.legacyId sources.legacyMeta sources.legacyCreateTime sources.legacyUpdateTime`);
const DEFAULTS = new Map(
  Object.entries({
    clockSkewSeconds: '30',
    'listeners.protocol': 'tcp',
    'listeners.tls.certificates.kind': 'inline-certificate',
    'parents.kind': 'api-gateway',
    'rules.matches.path.match': 'prefix',
    'rules.matches.path.value': '/',
    'rules.services.weight': '1',
    'sources.type': 'consul',
  }),
);

type Spellings = ReadonlyMap<string, string>;

const byFold = (keys: Iterable<string>): Spellings => new Map([...keys].map((key) => [fold(key), key]));
const KNOWN = [OPAQUE, MAPS_OF_TEXT, MAPS_OF_SETTINGS, LISTS, TEXT, TAKES_ZERO].flatMap((keys) => [...keys]);
const USUAL = byFold(KNOWN);

const mapEntries = (map: object, change: (value: unknown, key: string) => unknown): Entry =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));

const isBlock = (value: unknown): value is [Entry] =>
  Array.isArray(value) && value.length === 1 && isPlainObject(value[0]);

const isSet = (value: unknown): boolean => value !== null && value !== undefined;

/** A null in `config` crashes a Consul 1.7 server, which also reads an empty list as one. */
const isSafe = (value: unknown): boolean => isSet(value) && !(Array.isArray(value) && value.length === 0);

function opaque(value: unknown, isKept: (value: unknown) => boolean): unknown {
  const inner = (one: unknown): unknown => opaque(one, isKept);
  if (isBlock(value)) return inner(value[0]);
  if (Array.isArray(value)) return value.map(inner).filter(isKept);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(mapEntries(value, inner)).filter(([, one]) => isKept(one)));
}

/** HCL may give a map as several blocks, as in `subsets "v1" {}`. */
function members(map: unknown, change: (value: unknown) => unknown): unknown {
  const blocks = [map].flat();
  return blocks.every(isPlainObject) ? mapEntries(Object.assign({}, ...blocks), change) : map;
}

const isScalar = (value: unknown): value is string | number | boolean => typeof value !== 'object';

/** An entry in one form, from a file, a manifest or a reply. It means the same to Consul. */
export function entryOf(written: object, spellings = USUAL, at = ''): Entry {
  function setting(key: string, value: unknown, path: string): unknown {
    const item = (one: unknown): unknown => setting('', one ?? {}, path);
    if (OPAQUE.has(key)) return opaque(value, key === 'config' ? isSafe : isSet);
    if (MAPS_OF_TEXT.has(key)) return members(value, (one) => (isScalar(one) ? String(one) : (one ?? '')));
    if (MAPS_OF_SETTINGS.has(key)) return members(value, item);
    if (LISTS.has(key)) return [value].flat().map(item);
    if (Array.isArray(value)) return isBlock(value) ? item(value[0]) : value.map(item);
    if (isPlainObject(value)) return entryOf(value, spellings, `${path}.`);
    if (!isScalar(value)) return value;
    const duration = DURATION.test(key) ? anyDuration.safeParse(value) : undefined;
    return duration?.success ? (duration.data ?? '0s') : String(value);
  }
  const settings = Object.entries(written).flatMap(([name, value]) => {
    const key = spellings.get(fold(name)) ?? camelCase(name);
    return isSet(value) && !DERIVED.has(at + key) ? [[key, setting(key, value, at + key)]] : [];
  });
  return Object.fromEntries(settings);
}

/** As Consul stores the text that it is sent. */
function rewritten(key: string, path: string, text: string): string {
  if (key === 'protocol') return text.toLowerCase();
  if (/^methods?$/.test(key)) return text.toUpperCase();
  // Consul rounds in 32 bits.
  if (path === 'splits.weight' && Number(text) >= 0)
    return String(Math.round(Math.fround(Math.fround(Number(text)) * 100)) / 100);
  return text;
}

/** Nothing, for the zero that Consul takes for no value. */
function typed(key: string, text: string): unknown {
  if (TEXT.has(key)) return text;
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true' || undefined;
  if (text === '0s' || (text === '0' && !TAKES_ZERO.has(key))) return undefined;
  return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

/** The namespace and partition that an entry is in. Enterprise copies them to whatever the entry names. */
export type Home = Readonly<Partial<Record<'namespace' | 'partition', unknown>>>;

/** An entry without what Consul fills in, and with what it rewrites as it would. */
export function essenceOf(entry: Entry, home: Home = entry, at = ''): Entry {
  const isRemote = Boolean(entry.peer || entry.samenessGroup);
  function defaultOf(key: string): unknown {
    if (key !== 'namespace' && key !== 'partition') return DEFAULTS.get(at + key);
    return at === '' ? entry[key] : (!isRemote && home[key]) || 'default';
  }
  function essence(key: string, value: unknown): unknown {
    const path = at + key;
    const inner = (one: unknown): unknown => {
      if (isPlainObject(one)) return essenceOf(one, home, `${path}.`);
      return typeof one === 'string' ? rewritten(key, path, one) : one;
    };
    if (OPAQUE.has(key) || MAPS_OF_TEXT.has(key)) return value;
    if (MAPS_OF_SETTINGS.has(key)) return members(value, inner);
    if (Array.isArray(value))
      return value.map(inner).map((one) => (typeof one === 'string' ? (typed(key, one) ?? one) : one));
    const kept = inner(value);
    if (typeof kept !== 'string') return kept;
    return kept === defaultOf(key) ? undefined : typed(key, kept);
  }
  const settings = Object.entries(entry).map(([key, value]) => [key, essence(key, value)] as const);
  return Object.fromEntries(settings.filter(([, value]) => !isEmpty(value)));
}

/** To a plan, a blank is the same as no value. In a user's own map it is a value, so there it is spelt out. */
function visible(value: unknown): unknown {
  if (isEmpty(value) || value === false) return value === undefined ? value : `(${JSON.stringify(value)})`;
  if (Array.isArray(value)) return value.length === 1 && isScalar(value[0]) ? value[0] : value.map(visible);
  return isPlainObject(value) ? mapEntries(value, visible) : value;
}

/** Consul's own keys at any depth, with their values. */
function settingsIn(value: unknown): (readonly [string, unknown])[] {
  if (Array.isArray(value)) return value.flatMap(settingsIn);
  if (!isPlainObject(value)) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    if (OPAQUE.has(key) || MAPS_OF_TEXT.has(key)) return [];
    const isMap = MAPS_OF_SETTINGS.has(key) && isPlainObject(inner);
    return [[key, inner] as const, ...settingsIn(isMap ? Object.values(inner) : inner)];
  });
}

/** Consul takes a bare `15` for nanoseconds, and with such a timeout every request fails. */
export const tinyDurationsIn = (entry: Entry): string[] =>
  settingsIn(entry).flatMap(([key, value]) =>
    DURATION.test(key) && /^\d{1,6}ns$/.test(String(value)) ? key : [],
  );

/** With its keys in order, so that equal items are shown alike. `name` comes first. */
function sorted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sorted);
  if (!isPlainObject(value)) return value;
  const keys = Object.keys(value).toSorted((a, b) => +(b === 'name') - +(a === 'name') || (a < b ? -1 : 1));
  return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]));
}

/** The form in which an entry is compared with the `declared` one. Consul sorts `sources`, so they are a set. */
export function comparableEntry(entry: Entry, declared: Entry | undefined, stored: Home = entry): Entry {
  const spellings = byFold([...settingsIn(declared).map(([key]) => key), ...KNOWN]);
  return mapEntries(essenceOf(entryOf(entry, spellings), stored), (value, key) => {
    const shown = sorted(visible(value));
    if (key !== 'sources' || !Array.isArray(shown)) return shown;
    return shown.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
  });
}
