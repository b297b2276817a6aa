import * as z from 'zod';
import type { Mapping } from '../values/hints.ts';
import { fold } from '../values/spelling.ts';

/** Adapts the files that `nomad volume create` and `nomad volume register` take. */

/** Keys of a constraint that stand for an operator and its value. */
const SHORTHANDS = new Set(['regexp', 'version', 'semver', 'set_contains']);

const mapping = z.record(z.string(), z.unknown());

/** A block that may be repeated. HCL gives a list, and JSON may give the one block bare. */
function blocks(value: unknown): Mapping[] {
  const { data } = z.array(mapping).safeParse([value].flat());
  if (!data) throw new Error('A constraint or a topology must be a block of keys and values.');
  return data;
}

const mapEntries = (block: Mapping, change: (key: string, value: unknown) => [string, unknown][]): Mapping =>
  Object.fromEntries(Object.entries(block).flatMap(([key, value]) => change(key, value)));

/** A spec without its `type`, and without the empty values that templates leave. */
function ofType(type: 'host' | 'csi', spec: Mapping): Mapping {
  return mapEntries(spec, (key, value) => {
    if (fold(key) !== 'type') return value === '' ? [] : [[key, value]];
    if (String(value).toLowerCase() === type) return [];
    throw new Error(
      `Its type is not "${type}". Host volumes go under \`volumes\`, CSI under \`csiVolumes\`.`,
    );
  });
}

const inLonghand = (constraint: Mapping): Mapping =>
  mapEntries(constraint, (key, value) =>
    Object.entries(SHORTHANDS.has(key) ? { operator: key, value } : { [key]: value }),
  );

export function adaptHostSpec(spec: Mapping, warn: (message: string) => void): Mapping {
  return mapEntries(ofType('host', spec), (key, value) => {
    if (key === 'constraint') return [[key, blocks(value).map(inLonghand)]];
    if (fold(key) !== 'id') return [[key, value]];
    warn('has an `id`, which is ignored: Nomad picks the id, and Steward finds the volume by its name.');
    return [];
  });
}

/** A spec wraps each list of topologies in one more block: `required { topology { ... } }`. */
const unwrapTopologies = (request: Mapping): Mapping =>
  mapEntries(request, (key, value) => [[key, blocks(value).flatMap((block) => block.topology ?? block)]]);

export function adaptCsiSpec(spec: Mapping): Mapping {
  return mapEntries(ofType('csi', spec), (key, value) => [
    [key, key === 'topology_request' ? blocks(value).map(unwrapTopologies) : value],
  ]);
}
