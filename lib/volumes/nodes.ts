import type { HttpClient } from '../clients/http/client.ts';
import {
  findNodes,
  pluginProperty,
  readProperties,
  type Node,
  type Properties,
} from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { isProperty, type Constraint } from '../manifest/constraints.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { inOrder, parseRange } from '../values/versions.ts';

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** As numbers when both are, and otherwise as text. */
const order = (left: string, right: string): number =>
  NUMBER.test(left) && NUMBER.test(right)
    ? Number(left) - Number(right)
    : Buffer.compare(Buffer.from(left), Buffer.from(right));

const members = (set: string): string[] => set.split(',').map((member) => member.trim());

/** Nomad ignores the constraints of a volume whose node is given, so its scheduler's rules are repeated here. */
function satisfies(node: Properties, { attribute, operator, value }: Constraint): boolean {
  const left = node.get(attribute);
  const right = isProperty(value) ? node.get(value) : value;
  if (operator === 'is_set' || operator === 'is_not_set')
    return (left !== undefined) === (operator === 'is_set');
  if (operator === '!=' || operator === 'not') return (left ?? '') !== (right ?? '');
  if (left === undefined || right === undefined) return false;
  if (operator === '=' || operator === '==' || operator === 'is') return left === right;
  if (operator === 'version' || operator === 'semver') return parseRange(operator, right)?.(left) ?? false;
  if (!operator.startsWith('set_contains')) return inOrder(operator, order(left, right));
  const held = new Set(members(left));
  return members(right)[operator === 'set_contains_any' ? 'some' : 'every']((member) => held.has(member));
}

/** Whether a node, or the record of one, is in the pool and has the id that a declaration asks for. */
export const matchesPoolAndId = (
  { nodeId = '', nodePool }: HostVolumeDeclaration,
  node: Pick<Node, 'id' | 'pool'>,
): boolean => node.id.startsWith(nodeId) && (nodePool ?? node.pool) === node.pool;

export const isUp = ({ status }: Node): boolean => status === 'ready' || status === 'initializing';

/** Node names are not unique, so the short id is shown too. */
export const describeNode = ({ name, id }: Node): string => `${name} (${id.slice(0, 8)})`;

/** The nodes of a cluster, as they were listed once. */
export class ClusterNodes {
  readonly #nomad: HttpClient;
  readonly #nodes: ReadonlyMap<string, Node>;
  readonly #properties = new Map<string, Promise<Properties | undefined>>();

  constructor(nomad: HttpClient, nodes: readonly Node[]) {
    this.#nomad = nomad;
    this.#nodes = new Map(nodes.map((node) => [node.id, node]));
  }

  get(id: string): Node | undefined {
    return this.#nodes.get(id);
  }

  /** The nodes that Nomad's own placement would accept for a declaration, those that are down included. */
  async matching(declaration: HostVolumeDeclaration): Promise<Node[]> {
    const { nodeId, pluginId, constraints } = declaration;
    let nodes = [...this.#nodes.values()].filter((node) => matchesPoolAndId(declaration, node));
    if (nodeId && nodes.length > 1) {
      throw new StewardError('ambiguous', `The ids of ${nodes.length} nodes start with ${nodeId}`, {
        remedy: 'Give more of the `nodeId`.',
      });
    }
    if (pluginId)
      nodes = await this.#narrow(nodes, {
        attribute: pluginProperty(pluginId),
        operator: 'is_set',
        value: '',
      });
    for (const constraint of constraints) nodes = await this.#narrow(nodes, constraint);
    return nodes;
  }

  async #narrow(nodes: readonly Node[], constraint: Constraint): Promise<Node[]> {
    if (constraint.operator === 'regexp') {
      // Go's regular expressions are not JavaScript's, so the server runs them.
      const found = await findNodes(this.#nomad, constraint.attribute, 'matches', constraint.value);
      const ids = new Set(found.map(({ id }) => id));
      return nodes.filter(({ id }) => ids.has(id));
    }
    const properties = await Promise.all(nodes.map(({ id }) => this.#propertiesOf(id)));
    return nodes.filter((_, index) => properties[index] && satisfies(properties[index], constraint));
  }

  #propertiesOf(id: string): Promise<Properties | undefined> {
    const reading = this.#properties.get(id) ?? readProperties(this.#nomad, id);
    this.#properties.set(id, reading);
    return reading;
  }
}
