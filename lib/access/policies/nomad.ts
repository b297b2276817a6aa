import { NOMAD_TYPES, type NomadType } from './nomad-verbs.ts';
import { keyOf, quoted, readPolicy, withKey, type Reading } from './reading.ts';
import { matching, SEPARATOR, type Language, type Rule } from './rule.ts';
import type { Item } from './syntax.ts';

const BLOCKS = [...NOMAD_TYPES.keys()].filter((type) => type !== 'variable');

const glob = (text: string): Pick<Rule, 'pattern' | 'closeness'> => matching(text.split('*'));

function readCapabilities(reading: Reading, items: readonly Item[], type: string): string[] {
  const known = ['deny', ...(NOMAD_TYPES.get(type)?.capabilities ?? [])];
  return withKey(items, 'capabilities').flatMap((item) => {
    const { value } = item;
    if (!Array.isArray(value) || !value.every((one) => typeof one === 'string')) {
      reading.refuse(item, 'capabilities must be a list of text, in [ ].');
      return [];
    }
    for (const word of new Set(value))
      if (!known.includes(word)) reading.unknown({ ...item, value: word }, 'capability', word, known, [type]);
    return value.filter((word) => known.includes(word));
  });
}

function readVariables(reading: Reading, namespace: string, blocks: readonly Item[]): void {
  const items = blocks.flatMap((block) => reading.inside(block));
  const paths = withKey(items, 'path');
  if (blocks[0] && paths.length === 0)
    return reading.refuse(blocks[0], 'variables needs a path, as in variables { path "NAME" { ... } }.');
  reading.checkKeys(items, ['path'], ['variable']);
  for (const item of paths) {
    const path = reading.labelled(item);
    if (!path) continue;
    if (path.name === '' || path.name.startsWith('/'))
      reading.refuse(item, 'a path cannot be empty, or start with a /.');
    reading.checkKeys(path.items, ['capabilities'], ['variable']);
    const capabilities = readCapabilities(reading, path.items, 'variable');
    reading.rules.push({ type: 'variable', ...glob(namespace + SEPARATOR + path.name), capabilities });
  }
}

function readBlock(reading: Reading, item: Item, { hasNames, levels, capabilities }: NomadType): void {
  const type = keyOf(item);
  const block = hasNames ? reading.labelled(item) : { name: '', items: reading.inside(item) };
  if (!block) return;
  const { name, items } = block;
  const isPool = type === 'node_pool';
  if (hasNames && !(isPool ? /^[\w*-]{1,128}$/ : /^[a-zA-Z0-9*-]{1,128}$/).test(name)) {
    const allowed = `up to 128 letters, digits, ${isPool ? '_, ' : ''}- and *`;
    reading.refuse(item, `${quoted(name)} is no name that Nomad takes here. Use ${allowed}.`);
  }
  const hasCapabilities = capabilities.length > 0;
  const keys = [
    'policy',
    ...(hasCapabilities ? ['capabilities'] : []),
    ...(type === 'namespace' ? ['variables'] : []),
  ];
  reading.checkKeys(items, keys, type === 'namespace' ? [type, 'variable'] : [type]);

  const level = reading.text(items, 'policy');
  if (level && !levels.includes(level.value)) reading.refuseLevel(level, levels);
  if (!level && !hasCapabilities)
    reading.refuse(item, `${type} needs a level, as in ${type} { policy = "read" }.`);
  const granted = hasCapabilities ? readCapabilities(reading, items, type) : [];
  reading.rules.push({ type, ...glob(name), level: level?.value, capabilities: granted });
  if (type === 'namespace') readVariables(reading, name, withKey(items, 'variables'));
}

function readRules(reading: Reading, items: readonly Item[]): void {
  const seen = new Set<string>();
  for (const item of items) {
    const key = keyOf(item);
    const type = BLOCKS.includes(key) ? NOMAD_TYPES.get(key) : undefined;
    if (!type) reading.unknown(item, 'rule', key, BLOCKS, []);
    else if (seen.has(key) && !type.hasNames) reading.refuse(item, `${key} is given twice. Keep one.`);
    else readBlock(reading, item, type);
    seen.add(key);
  }
}

export const nomad: Language = {
  types: NOMAD_TYPES,
  parse: (text) =>
    readPolicy(text, (reading, items) => {
      if (text !== '' && items.length === 0)
        reading.refuse(
          { keys: [], value: '', line: 1 },
          "there is no rule. For a policy with none, write ''.",
        );
      readRules(reading, items);
    }),
};

/** A task, or all the tasks of a group, a job or a namespace. */
export interface Workload {
  readonly namespace?: string | undefined;
  readonly jobId?: string | undefined;
  readonly group?: string | undefined;
  readonly task?: string | undefined;
}

const JOBS = 'nomad/jobs';

/** A task may read the variables at its own paths, unless a rule names one exactly. */
export function implicitRules({ namespace = 'default', jobId, group, task }: Workload): Rule[] {
  const steps = [JOBS, jobId, group, task].filter(Boolean);
  return steps.map((_, index) => ({
    type: 'variable',
    ...matching([namespace + SEPARATOR + steps.slice(0, index + 1).join('/')]),
    capabilities: ['read'],
    isImplied: true,
    isAdded: true,
  }));
}

/** Those whose own path this is. `name` is a variable's namespace and path. */
export function workloadAt(name: string): Workload | undefined {
  const [namespace, path = ''] = name.split(SEPARATOR);
  if (path !== JOBS && !path.startsWith(`${JOBS}/`)) return undefined;
  const [, , jobId, group, task, deeper] = path.split('/');
  return deeper === undefined ? { namespace, jobId, group, task } : undefined;
}
