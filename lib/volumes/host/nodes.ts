import type { HttpReader } from '../../clients/http/client.ts';
import { MAX_CONNECTIONS } from '../../clients/http/connection.ts';
import {
  filterNodeIds,
  hasPlugin,
  readProperties,
  type Node,
  type NodeFilter,
  type Properties,
} from '../../clients/nomad/nodes.ts';
import { StewardError } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import { isProperty, type Constraint } from '../../manifest/constraints.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { filterFor, satisfies } from './constraints.ts';

/** Whether a node, or the record of one, is in the pool and has the id that a declaration asks for. */
export const matchesPoolAndId = (
  { nodeId = '', nodePool }: HostVolumeDeclaration,
  node: Pick<Node, 'id' | 'pool'>,
): boolean => node.id.startsWith(nodeId) && (nodePool ?? node.pool) === node.pool;

export const isUp = ({ status }: Node): boolean => status === 'ready' || status === 'initializing';

/** The properties that the list of nodes has. */
const listedProperties = ({ id, name, pool }: Node): Properties =>
  new Map([
    ['${node.unique.id}', id],
    ['${node.unique.name}', name],
    ['${node.pool}', pool],
  ]);

interface Selection {
  readonly candidates: ReadonlySet<Node>;
  /** What only a candidate's own properties can settle. */
  readonly unsettled: readonly Constraint[];
}

/** The nodes of a cluster, as they were listed once. */
export class ClusterNodes {
  readonly all: readonly Node[];
  readonly #nomad: HttpReader;
  readonly #byId: ReadonlyMap<string, Node>;
  readonly #properties = memoize((id: string) => readProperties(this.#nomad, id));
  readonly #selection = memoize((declaration: HostVolumeDeclaration) => this.#select(declaration));
  /** Many declarations have the same filters, such as that for a plugin. */
  readonly #idsThatPass = memoize(
    async (filters: readonly NodeFilter[]) => new Set(await filterNodeIds(this.#nomad, filters)),
    JSON.stringify,
  );

  constructor(nomad: HttpReader, nodes: readonly Node[]) {
    this.all = nodes;
    this.#nomad = nomad;
    this.#byId = new Map(nodes.map((node) => [node.id, node]));
  }

  get(id: string): Node | undefined {
    return this.#byId.get(id);
  }

  /** The first `limit` of some nodes that Nomad's own placement would accept for a declaration, up or not. */
  async matching(declaration: HostVolumeDeclaration, among = this.all, limit = Infinity): Promise<Node[]> {
    const { candidates, unsettled } = await this.#selection(declaration);
    const found: Node[] = [];
    const inQuestion = among.filter((node) => candidates.has(node));
    for (let start = 0; start < inQuestion.length && found.length < limit; start += MAX_CONNECTIONS) {
      const batch = inQuestion.slice(start, start + MAX_CONNECTIONS);
      const verdicts = await Promise.all(batch.map((node) => this.#meets(node, unsettled)));
      found.push(...batch.filter((_, index) => verdicts[index]));
    }
    return found.slice(0, limit);
  }

  async #select(declaration: HostVolumeDeclaration): Promise<Selection> {
    const { nodeId, pluginId } = declaration;
    const nodes = this.all.filter((node) => matchesPoolAndId(declaration, node));
    if (nodeId && nodes.length > 1) {
      throw new StewardError('ambiguous', `The ids of ${nodes.length} nodes start with ${nodeId}`, {
        remedy: 'Give more of the `nodeId`.',
      });
    }
    const constraints: Constraint[] = [...declaration.constraints];
    if (pluginId) constraints.push(hasPlugin(pluginId));
    const filters = constraints.flatMap((constraint) => filterFor(constraint).filter ?? []);
    const passed = filters.length > 0 ? await this.#idsThatPass(filters) : undefined;
    return {
      candidates: new Set(nodes.filter(({ id }) => passed?.has(id) ?? true)),
      unsettled: constraints.filter((constraint) => !filterFor(constraint).isExact),
    };
  }

  async #meets(node: Node, constraints: readonly Constraint[]): Promise<boolean> {
    if (constraints.length === 0) return true;
    const listed = listedProperties(node);
    const isListed = constraints.every(({ attribute, value }) => listed.has(attribute) && !isProperty(value));
    const properties = isListed ? listed : await this.#properties(node.id);
    return properties !== undefined && constraints.every((constraint) => satisfies(properties, constraint));
  }
}
