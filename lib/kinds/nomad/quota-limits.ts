// A quota's limits: as a manifest has them, and as Nomad's files and its Terraform provider do.

import * as z from 'zod';
import { isPlainObject } from '../../core/empty.ts';
import { aka, hinted, type Adapter, type Mapping } from '../../values/hints.ts';
import { parseSize } from '../../values/sizes.ts';
import { fold } from '../../values/spelling.ts';
import { text } from '../../values/text.ts';
import { adaptNamed, blocksOf, labelled, take } from './files.ts';

const MEGABYTE = 2 ** 20;

type Entry = readonly [name: unknown, value: unknown];

/** Other tools have a list of blocks that each hold their name. A manifest has a map, which merges across `extends`. */
const byName =
  (key: string, entriesOf: (name: unknown, rest: Mapping) => Entry[]) =>
  (value: unknown): unknown => {
    if (!Array.isArray(value) && !(isPlainObject(value) && typeof take(value, key)[0] === 'string'))
      return value;
    if (blocksOf(value).length !== [value].flat().length) return value;
    const entries = blocksOf(value).flatMap((block) => entriesOf(...take(block, key)));
    const names = entries.map(([name]) => name);
    if (names.includes(undefined)) throw new Error(`Each of its blocks needs a \`${key}\`.`);
    if (new Set(names).size < names.length)
      throw new Error(`Two of its blocks have the same \`${key}\`. Merge them.`);
    return Object.fromEntries(entries.map(([name, one]) => [String(name), one]));
  };

/** In HCL the name is the block's label. */
const namedOrLabelled = (name: unknown, rest: Mapping): [unknown, Mapping][] =>
  name === undefined && labelled(rest).length > 0 ? labelled(rest) : [[name, rest]];

function countOf(device: Mapping): unknown {
  const [count = '0', rest] = take(device, 'count');
  if (Object.keys(rest).length > 0) throw new Error('A device has only a `count`.');
  return count;
}

/** One region's block has its limits in `region_limit` and, from before Nomad 1.10, `variables_limit`. */
function inRegion(limit: Mapping): Mapping {
  const [resources, others] = take(take(limit, 'hash')[1], 'regionLimit');
  const [variablesMb, rest] = take(others, 'variablesLimit');
  const [block = {}, another] = blocksOf(resources);
  if (another) throw new Error('A limit has only one `region_limit`.');
  const [storage, amounts] = take(block, 'storage');
  const [stored = {}] = blocksOf(storage);
  const hasOwnLimit = Object.keys(stored).some((key) => fold(key).startsWith('variables'));
  return { ...rest, ...amounts, storage: variablesMb && !hasOwnLimit ? { variablesMb, ...stored } : storage };
}

function inMegabytes(value: unknown): unknown {
  const bytes = typeof value === 'string' && /[a-z]/i.test(value) ? parseSize(value) : undefined;
  if (bytes && bytes < MEGABYTE)
    throw new Error('It is less than 1 MiB, which to Nomad is no limit. Write 1MiB, or -1 to allow none.');
  return bytes === undefined ? value : Math.floor(bytes / MEGABYTE);
}

/** To Nomad, 0 is no limit. */
const amount = z
  .int()
  .transform((limit) => limit || undefined)
  .optional();
const megabytes = hinted(amount, { respell: inMegabytes });

const resources = {
  cpu: amount.describe('MHz in all. For this and each other amount, 0 is no limit and -1 allows none.'),
  cores: amount.describe('Reserved cores in all.'),
  memoryMb: aka(amount, 'memory').describe('MiB of memory in all.'),
  memoryMaxMb: aka(amount, 'memoryMax').describe('MiB of `memory_max` in all.'),
  devices: hinted(z.record(text, z.int().min(0, 'must not be negative.')).optional(), {
    aliases: ['device'],
    respell: byName('name', (...block) =>
      namedOrLabelled(...block).map(([name, one]) => [name, countOf(one)]),
    ),
  }).describe('How many of each device, by a name such as `nvidia/gpu`.'),
  storage: z
    .strictObject({
      variablesMb: aka(megabytes, 'variables').describe('MiB of variables in all, or a size such as `1GiB`.'),
      hostVolumesMb: aka(megabytes, 'hostVolumes').describe(
        'MiB of host volumes in all, or a size. Needs Nomad 1.10.',
      ),
    })
    .optional()
    .describe('Limits on what is stored.'),
};

const regionLimit = z.strictObject({
  ...resources,
  nodePools: hinted(z.record(text, z.strictObject(resources)).optional(), {
    aliases: ['nodePool'],
    respell: byName('nodePool', namedOrLabelled),
  }).describe('Further limits, by node pool. Needs Nomad 1.11.2.'),
});

export const limits = hinted(z.record(text, regionLimit).default({}), {
  aliases: ['limit'],
  respell: byName('region', (region, limit) => [[region, inRegion(limit)]]),
}).describe('Limits by region. A region that has none is not limited.');

/** JSON that was printed from a cluster has every field, also those that no limit uses. */
function withoutUnset(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutUnset);
  if (!isPlainObject(value)) return value;
  const set = Object.entries(value).filter(([, one]) => one !== null && one !== '0');
  return Object.fromEntries(set.map(([key, one]) => [key, withoutUnset(one)]));
}

/** The keys in the JSON of `nomad quota init` that `nomad quota apply` does not read, with those that it does. */
const JSON_KEYS = new Map(
  Object.entries({ NodePool: 'NodePools', Variables: 'VariablesMB', HostVolumes: 'HostVolumesMB' }),
);

export const adaptQuota: Adapter = (file, warn, ...place) => {
  const quota = adaptNamed(file, warn, ...place);
  if (!Array.isArray(quota.Limits)) return quota;
  const Limits = quota.Limits.map(withoutUnset).map((limit) => {
    if (!isPlainObject(limit) || !isPlainObject(limit.RegionLimit)) return limit;
    const { NodePool, Storage, ...rest } = limit.RegionLimit;
    const { Variables, HostVolumes, ...storage } = isPlainObject(Storage) ? Storage : {};
    for (const [key, value] of Object.entries({ NodePool, Variables, HostVolumes }))
      if (value)
        warn(`has \`${key}\`, which Nomad ignores, and so does Steward. Write \`${JSON_KEYS.get(key)}\`.`);
    return { ...limit, RegionLimit: { ...rest, Storage: Storage && storage } };
  });
  return { ...quota, Limits };
};
