// Consul's rules and what they allow. The facts are those of its `acl` package.

import { keyOf, quoted, readPolicy, type Reading } from './reading.ts';
import {
  matching,
  PLACEHOLDER,
  strongestLevel,
  words,
  type Language,
  type Pattern,
  type Rule,
  type RuleType,
} from './rule.ts';
import { isBlock, type Item } from './syntax.ts';

const SINGLE = words('acl operator mesh peering keyring');
const NAMED = words('key service node agent session event query');
const withPrefixes = (types: readonly string[]): string[] =>
  types.flatMap((type) => [type, `${type}_prefix`]);
const BLOCKS = withPrefixes(NAMED);
/** These hold rules of any type. */
const TENANCIES = withPrefixes(['namespace', 'partition']);
const LEVELS = words('deny read write');

function typeOf(name: string): RuleType {
  const verbs = name === 'key' ? ['write', 'list', 'read'] : ['write', 'read'];
  return {
    verbs,
    hasNames: !SINGLE.includes(name),
    includes: { write: ['list', 'read'], list: ['read'] },
    allowedBy(rules, { allowsByDefault }) {
      // No default lets anyone manage ACLs.
      const level = strongestLevel(rules) ?? (allowsByDefault && name !== 'acl' ? 'write' : 'deny');
      return verbs.includes(level) ? verbs.slice(verbs.indexOf(level)) : [];
    },
  };
}

/** A rule, with those that follow from it. */
function consulRules(type: string, pattern: Pattern, level: string, intentions?: string): Rule[] {
  const rule = { type, ...matching(pattern), level };
  if (type === 'operator')
    return [rule, ...['mesh', 'peering'].map((other) => ({ ...rule, type: other, isImplied: true }))];
  if (type !== 'service') return [rule];
  const implied = level === 'deny' ? 'deny' : 'read';
  return [rule, { ...rule, type: 'intention', level: intentions ?? implied, isImplied: !intentions }];
}

const affectedBy = (type: string): string[] => consulRules(type, [''], 'deny').map((rule) => rule.type);

function readLevel(reading: Reading, items: readonly Item[], key: string, type: string): string | undefined {
  const item = reading.text(items, key);
  const levels = type === 'key' ? [...LEVELS, 'list'] : LEVELS;
  if (!item || levels.includes(item.value)) return item?.value;
  if (levels.includes(item.value.toLowerCase())) {
    const message = `Consul takes ${quoted(item.value)}, and may then ignore it. Write it in lower case.`;
    reading.note('unknown', item, message, affectedBy(type));
  } else reading.refuseLevel(item, levels);
  return undefined;
}

function readBlock(reading: Reading, item: Item): void {
  const block = reading.labelled(item);
  if (!block) return;
  const { name, items } = block;
  const type = keyOf(item).replace(/_prefix$/, '');
  const isService = type === 'service';
  for (const one of items.filter((inner) => keyOf(inner) === 'sentinel'))
    reading.note('unjudged', one, 'Sentinel decides.', [type]);
  reading.checkKeys(items, ['policy', 'sentinel', ...(isService ? ['intentions'] : [])], affectedBy(type));

  if (!reading.text(items, 'policy'))
    reading.refuse(item, 'this block needs a level, as in policy = "read".');
  const level = readLevel(reading, items, 'policy', type);
  const intentions = isService ? readLevel(reading, items, 'intentions', type) : undefined;
  const pattern = type === keyOf(item) ? [name] : [name, ''];
  if (level) reading.rules.push(...consulRules(type, pattern, level, intentions));
}

/** `key { "a" { ... } }` is `key "a" { ... }`. */
function labelledBlocks(item: Item): Item[] {
  const { keys, value } = item;
  if (keys.length > 1 || !isBlock(value)) return [item];
  return value.items.map((inner) => ({ ...inner, keys: [...keys, ...inner.keys] }));
}

function readRules(reading: Reading, items: readonly Item[]): void {
  for (const type of SINGLE) {
    const level = readLevel(reading, items, type, type);
    if (level) reading.rules.push(...consulRules(type, [''], level));
  }
  for (const item of items) {
    const key = keyOf(item);
    if (BLOCKS.includes(key)) for (const block of labelledBlocks(item)) readBlock(reading, block);
    else if (TENANCIES.includes(key)) reading.note('unjudged', item, 'it is for a namespace or partition.');
    else if (/^identity(_prefix)?$/.test(key)) reading.note('unjudged', item, 'it is for catalog v2.', []);
    else if (!SINGLE.includes(key))
      reading.unknown(item, 'rule', key, [...SINGLE, ...BLOCKS, ...TENANCIES], []);
  }
}

export const consul: Language = {
  types: new Map([...SINGLE, ...NAMED, 'intention'].map((name) => [name, typeOf(name)])),
  parse: (text) => readPolicy(text, readRules),
};

const onAll = (level: string, types: readonly string[]): Rule[] =>
  types.flatMap((type) => consulRules(type, SINGLE.includes(type) ? [''] : ['', ''], level));

/** A name such as `${value.job}` is filled in at each login. It may be any that fits, and is then an exact name. */
const writing = (type: string, name: string): Rule[] =>
  consulRules(type, name.split(PLACEHOLDER), 'write').map((rule) => ({ ...rule, closeness: Infinity }));

/** What each of Consul's templates gives. A service or node identity is the first or the second. */
export const TEMPLATES: ReadonlyMap<string, (name: string) => Rule[]> = new Map(
  Object.entries({
    'builtin/service': (name: string) => [
      ...writing('service', name),
      ...writing('service', `${name}-sidecar-proxy`),
      ...onAll('read', ['service', 'node']),
    ],
    'builtin/node': (name: string) => [...writing('node', name), ...onAll('read', ['service'])],
    'builtin/api-gateway': (name: string) => [
      ...writing('service', name),
      ...onAll('read', ['mesh', 'node', 'service']),
    ],
    'builtin/dns': () => onAll('read', ['node', 'service', 'query']),
    'builtin/nomad-server': () => [
      ...onAll('write', ['acl', 'service']),
      ...onAll('read', ['agent', 'node']),
    ],
    'builtin/nomad-client': () => [
      ...onAll('write', ['service']),
      ...onAll('read', ['agent', 'node', 'key']),
    ],
  }),
);

const everything = (level: string): string =>
  [
    ...SINGLE.map((type) => `${type} = "${level}"`),
    ...NAMED.map(
      (type) =>
        `${type}_prefix "" { policy = "${level}" ${type === 'service' ? `intentions = "${level}"` : ''} }`,
    ),
  ].join('\n');

/** The rules of the policies that Consul makes itself, for where it cannot be asked. */
export const BUILT_IN_POLICIES = {
  'global-management': everything('write'),
  'builtin/global-read-only': everything('read'),
};
