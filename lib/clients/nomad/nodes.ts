import * as z from 'zod';
import { shortId } from '../../core/wording.ts';
import type { HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import { strings } from './volume-fields.ts';

export type Node = z.output<typeof node>;

/** Node names are not unique, so the short id is shown too. */
export const describeNode = ({ name, id }: Pick<Node, 'name' | 'id'>): string => `${name} (${shortId(id)})`;

/** What a constraint can read of a node, by names such as `${meta.rack}`. */
export type Properties = ReadonlyMap<string, string>;

const node = z
  .object({
    ID: z.string(),
    Name: z.string(),
    NodePool: z.string(),
    Status: z.string(),
    SchedulingEligibility: z.string(),
    Drain: z.boolean(),
    LastDrain: z.object({ Status: z.string(), Meta: strings }).nullish(),
    CreateIndex: z.number(),
    HostVolumes: z.record(z.string(), z.object({ ID: z.string().nullish() })).nullish(),
  })
  .transform((wire) => ({
    id: wire.ID,
    name: wire.Name,
    pool: wire.NodePool,
    /** `initializing`, `ready`, `disconnected` or `down`. */
    status: wire.Status,
    isDraining: wire.Drain,
    /** Its last drain ran to its end, and nobody has made it eligible since. */
    isDrained: wire.LastDrain?.Status === 'complete' && wire.SchedulingEligibility !== 'eligible',
    /** However its last drain went, nobody has made it eligible since. */
    isOutOfService: Boolean(wire.LastDrain) && wire.SchedulingEligibility !== 'eligible',
    /** What the last drain was sent with. It outlasts the drain. */
    drainMeta: wire.LastDrain?.Meta ?? {},
    /** Lower for a node that joined earlier. */
    seniority: wire.CreateIndex,
    /** The host volumes that the node itself reports, by name. A static one is in its agent's configuration. */
    volumes: new Map(
      Object.entries(wire.HostVolumes ?? {}).map(
        ([name, { ID }]) => [name, ID ? 'dynamic' : 'static'] as const,
      ),
    ),
  }));

const SELECTORS = new Map<string, 'ID' | 'Name' | 'NodePool' | 'Datacenter' | 'NodeClass'>([
  ['${node.unique.id}', 'ID'],
  ['${node.unique.name}', 'Name'],
  ['${node.pool}', 'NodePool'],
  ['${node.datacenter}', 'Datacenter'],
  ['${node.class}', 'NodeClass'],
]);

const prefixed = (prefix: string, values: Record<string, string>): [string, string][] =>
  Object.entries(values).map(([key, value]) => [`\${${prefix}.${key}}`, value]);

const properties = z
  .object({
    ID: z.string(),
    Name: z.string(),
    NodePool: z.string(),
    Datacenter: z.string(),
    NodeClass: z.string(),
    Attributes: strings,
    Meta: strings,
  })
  .transform(
    (wire): Properties =>
      new Map([
        ...[...SELECTORS].map(([property, field]) => [property, wire[field]] as const),
        ...prefixed('attr', wire.Attributes),
        ...prefixed('meta', wire.Meta),
      ]),
  );

/** A filter's parser drops a leading slash and cannot read `\"`, so every byte that could matter is escaped. */
const quote = (text: string): string =>
  `"${text.replaceAll(/[^\w.-]/gu, (character) => Buffer.from(character).toString('hex').replaceAll(/../g, '\\x$&'))}"`;

/** What a server can test of a node. `matches` takes a regular expression of Go's. */
export interface NodeFilter {
  readonly attribute: string;
  /** Only an attribute or a key of `meta` may be tested for being set. */
  readonly operator: '==' | '!=' | 'matches' | 'is_set' | 'is_not_set';
  readonly value: string;
}

function expressionOf({ attribute, operator, value }: NodeFilter): string {
  const [, family, key = ''] = /^\$\{(attr|meta)\.(.*)\}$/s.exec(attribute) ?? [];
  const map = family === 'attr' ? 'Attributes' : 'Meta';
  if (operator === 'is_set') return `${quote(key)} in ${map}`;
  if (operator === 'is_not_set') return `${quote(key)} not in ${map}`;
  return `${SELECTORS.get(attribute) ?? `${map}[${quote(key)}]`} ${operator} ${quote(value)}`;
}

export const listNodes = (nomad: HttpReader): Promise<Node[]> => nomad.list('/v1/nodes', node, (one) => one);

/** A node that misses its heartbeats is `disconnected`, and not `down`, while a job on it has a `disconnect` block. */
export const isSilent = ({ status }: Pick<Node, 'status'>): boolean =>
  status === 'down' || status === 'disconnected';

export const listSilentNodes = (nomad: HttpReader): Promise<Node[]> =>
  nomad.get('/v1/nodes', listOf(node), { filter: 'Status == "down" or Status == "disconnected"' });

/** The nodes whose property has this value. */
export const findNodes = (nomad: HttpReader, attribute: string, value: string): Promise<Node[]> =>
  nomad.get('/v1/nodes', listOf(node), { filter: expressionOf({ attribute, operator: '==', value }) });

/** The ids of the nodes that pass every filter. */
export const filterNodeIds = (nomad: HttpReader, filters: readonly NodeFilter[]): Promise<string[]> =>
  nomad.list('/v1/nodes', z.object({ ID: z.string() }), ({ ID }) => ID, {
    filter: filters.map(expressionOf).join(' and '),
  });

/** Nothing, for a node that Nomad does not know. */
export const readProperties = (nomad: HttpReader, id: string): Promise<Properties | undefined> =>
  nomad.get(path`/v1/node/${id}`, properties).catch(tolerate(/node not found/));

/** A node has an attribute for each host volume plugin that it can run. */
export const hasPlugin = (pluginId: string) =>
  ({ attribute: `\${attr.plugins.host_volume.${pluginId}.version}`, operator: 'is_set', value: '' }) as const;
