import * as z from 'zod';
import type { HttpClient } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';

export interface Node {
  readonly id: string;
  readonly name: string;
  readonly pool: string;
  /** `initializing`, `ready`, `disconnected` or `down`. */
  readonly status: string;
  /** Draining, or drained and not yet back in service. */
  readonly drained: boolean;
  /** Lower for a node that joined earlier. */
  readonly seniority: number;
  /** The host volumes that the node itself reports, by name. A static one is in its agent's configuration. */
  readonly volumes: ReadonlyMap<string, 'static' | 'dynamic'>;
}

/** What a constraint can read of a node, by names such as `${meta.rack}`. */
export type Properties = ReadonlyMap<string, string>;

const node = z
  .object({
    ID: z.string(),
    Name: z.string(),
    NodePool: z.string(),
    Status: z.string(),
    SchedulingEligibility: z.string(),
    LastDrain: z.object({}).nullish(),
    CreateIndex: z.number(),
    HostVolumes: z.record(z.string(), z.object({ ID: z.string().nullish() })).nullish(),
  })
  .transform((wire): Node => ({
    id: wire.ID,
    name: wire.Name,
    pool: wire.NodePool,
    status: wire.Status,
    drained: Boolean(wire.LastDrain) && wire.SchedulingEligibility !== 'eligible',
    seniority: wire.CreateIndex,
    volumes: new Map(
      Object.entries(wire.HostVolumes ?? {}).map(([name, { ID }]) => [name, ID ? 'dynamic' : 'static']),
    ),
  }));

const prefixed = (prefix: string, values: Record<string, string> | null | undefined): [string, string][] =>
  Object.entries(values ?? {}).map(([key, value]) => [`\${${prefix}.${key}}`, value]);

const properties = z
  .object({
    ID: z.string(),
    Name: z.string(),
    NodePool: z.string(),
    Datacenter: z.string(),
    NodeClass: z.string(),
    Attributes: z.record(z.string(), z.string()).nullish(),
    Meta: z.record(z.string(), z.string()).nullish(),
  })
  .transform(
    (wire): Properties =>
      new Map([
        ['${node.unique.id}', wire.ID],
        ['${node.unique.name}', wire.Name],
        ['${node.pool}', wire.NodePool],
        ['${node.datacenter}', wire.Datacenter],
        ['${node.class}', wire.NodeClass],
        ...prefixed('attr', wire.Attributes),
        ...prefixed('meta', wire.Meta),
      ]),
  );

const SELECTORS = new Map([
  ['${node.unique.id}', 'ID'],
  ['${node.unique.name}', 'Name'],
  ['${node.pool}', 'NodePool'],
  ['${node.datacenter}', 'Datacenter'],
  ['${node.class}', 'NodeClass'],
]);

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

export const listNodes = (nomad: HttpClient): Promise<Node[]> => nomad.list('/v1/nodes', node, (one) => one);

/** The nodes whose property equals a text, or matches a regular expression of Go's. */
export const findNodes = (
  nomad: HttpClient,
  attribute: string,
  operator: '==' | 'matches',
  value: string,
): Promise<Node[]> =>
  nomad.get('/v1/nodes', listOf(node), { filter: expressionOf({ attribute, operator, value }) });

/** The ids of the nodes that pass every filter. */
export const filterNodeIds = (nomad: HttpClient, filters: readonly NodeFilter[]): Promise<string[]> =>
  nomad.list('/v1/nodes', z.object({ ID: z.string() }), ({ ID }) => ID, {
    filter: filters.map(expressionOf).join(' and '),
  });

/** Nothing, for a node that Nomad does not know. */
export const readProperties = (nomad: HttpClient, id: string): Promise<Properties | undefined> =>
  nomad.get(path`/v1/node/${id}`, properties).catch(tolerate(/node not found/));

/** The attribute that a node has for each host volume plugin that it can run. */
export const pluginProperty = (pluginId: string): string =>
  `\${attr.plugins.host_volume.${pluginId}.version}`;
