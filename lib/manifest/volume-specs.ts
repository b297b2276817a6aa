import * as z from 'zod';
import { isEmpty } from '../core/empty.ts';
import type { Mapping, Warn } from '../values/hints.ts';
import { fold } from '../values/spelling.ts';

/** Adapts the files that `nomad volume create` and `nomad volume register` take, reading them as those do (V7). */

/** Keys of a constraint that stand for an operator and its value. */
const SHORTHANDS = new Set(['regexp', 'version', 'semver', 'set_contains']);
/** Blocks of the user's own keys. Nomad merges those that are repeated. */
const MAPS = new Set(['parameters', 'context', 'secrets']);
const MODES = new Set(['accessmode', 'attachmentmode']);

const mappings = z.array(z.record(z.string(), z.unknown()));

/** A block that may be repeated. HCL gives a list, and JSON may give the one block bare. */
function blocks(value: unknown): Mapping[] {
  const { data } = mappings.safeParse([value].flat());
  if (!data) throw new Error('A constraint or a topology must be a block of keys and values.');
  return data;
}

const isRepeated = (value: unknown): value is Mapping[] =>
  Array.isArray(value) && value.length > 1 && mappings.safeParse(value).success;

const merged = (all: readonly Mapping[]): Mapping =>
  Object.fromEntries(all.flatMap((one) => Object.entries(one)));

const mapEntries = (block: Mapping, change: (key: string, value: unknown) => [string, unknown][]): Mapping =>
  Object.fromEntries(Object.entries(block).flatMap(([key, value]) => change(key, value)));

const gives = (spec: Mapping, ...keys: string[]): boolean =>
  Object.entries(spec).some(
    ([key, value]) => keys.some((one) => fold(one) === fold(key)) && ![value].flat().every(isEmpty),
  );

function ignore(warn: Warn, key: string, why: string): [] {
  warn(`has ${/^[aeiou]/.test(key) ? 'an' : 'a'} \`${key}\`, which is ignored: ${why}.`);
  return [];
}

/** What both types share. It drops the `type`, and the empty values that templates leave. */
function ofType(type: 'host' | 'csi', spec: Mapping, warn: Warn): Mapping {
  return mapEntries(spec, (key, value) => {
    if (fold(key) === 'type') {
      if (String(value).toLowerCase() === type) return [];
      throw new Error(
        `Its type is not "${type}". Host volumes go under \`volumes\`, CSI under \`csiVolumes\`.`,
      );
    }
    if (value === '') return [];
    if (MODES.has(fold(key)) && gives(spec, 'capability'))
      return ignore(warn, key, 'Nomad reads only those in `capability` blocks');
    return [[key, MAPS.has(fold(key)) && isRepeated(value) ? merged(value) : value]];
  });
}

const inLonghand = (constraint: Mapping): Mapping =>
  mapEntries(constraint, (key, value) =>
    Object.entries(SHORTHANDS.has(key) ? { operator: key, value } : { [key]: value }),
  );

export function adaptHostSpec(spec: Mapping, warn: Warn, beside: readonly string[]): Mapping {
  const hasPath = gives(spec, 'host_path') || beside.includes('hostPath');
  return mapEntries(ofType('host', spec, warn), (key, value) => {
    if (key === 'constraint') return [[key, blocks(value).map(inLonghand)]];
    if (fold(key) === 'id')
      return ignore(warn, key, 'Nomad picks the id, and Steward finds the volume by its name');
    if (key === 'capacity' && !hasPath)
      return ignore(warn, key, 'a plugin reads `capacity_min` and `capacity_max`');
    return [[key, value]];
  });
}

/** A spec has `required { topology { segments { ... } } }`. Each block of segments is a topology, unless it is empty. */
const topologiesIn = (value: unknown): Mapping[] =>
  blocks(value)
    .flatMap((block): Mapping[] => (block.topology ? blocks(block.topology) : [block]))
    .flatMap((topology): Mapping[] =>
      topology.segments
        ? blocks(topology.segments).flatMap((segments) =>
            isEmpty(segments) ? [] : [{ ...topology, segments }],
          )
        : [topology],
    );

/** The Terraform provider has the same `topology` blocks as a spec. */
export const withoutTopologyBlocks = (value: unknown): unknown =>
  mappings.safeParse([value].flat()).data?.some((block) => block.topology) ? topologiesIn(value) : value;

function theBlockRead(which: 'first' | 'last', key: string, value: unknown, warn: Warn): unknown {
  if (!isRepeated(value)) return value;
  warn(`has several \`${key}\` blocks. Like Nomad, Steward reads only the ${which}.`);
  return value.at(which === 'first' ? 0 : -1);
}

export function adaptCsiSpec(spec: Mapping, warn: Warn, beside: readonly string[]): Mapping {
  const hasStorage =
    gives(spec, 'external_id') || beside.includes('externalId') || beside.includes('register');
  const isCopy = !hasStorage && gives(spec, 'snapshot_id', 'clone_id');
  const adapted = mapEntries(ofType('csi', spec, warn), (key, value) => {
    if (key === 'context' && isCopy) return ignore(warn, key, 'the plugin gives a copy its own');
    if (key === 'mount_options') return [[key, theBlockRead('first', key, value, warn)]];
    if (key !== 'topology_request') return [[key, value]];
    const requests = blocks(theBlockRead('last', key, value, warn));
    return [
      [key, requests.map((request) => mapEntries(request, (kind, list) => [[kind, topologiesIn(list)]]))],
    ];
  });
  // Only `nomad volume register` reads a context.
  return !hasStorage && gives(adapted, 'context') ? { register: true, ...adapted } : adapted;
}
