import type { Cluster, NomadCluster } from '../lib/manifest/cluster.ts';
import { startConsul } from './agents/consul.ts';
import { startNomad, type NomadAgent } from './agents/nomad.ts';
import { orStop } from './processes/daemon.ts';

export const MAX_NODES_IN_POOL = 3;
/** The key of a node's `meta` that names its instance. */
export const INSTANCE_ID_KEY = 'instance_id';

/** The agents that stand in for one of a manifest's clusters. */
export interface SandboxCluster {
  readonly declared: Cluster;
  readonly address: string;
  /** A management token. */
  readonly token: string;
  /** By the id of each one's instance. */
  readonly nodes: ReadonlyMap<string, NomadAgent>;
  readonly stop: () => Promise<void>;
}

/** The pool of each node that it takes to place the cluster's volumes. There is always one to run jobs on. */
function poolsOf({ volumes }: NomadCluster): string[] {
  const sizes = new Map([['default', 1]]);
  for (const { nodePool = 'default', count } of volumes) {
    const wanted = count === 'all' ? 1 : Math.min(count, MAX_NODES_IN_POOL);
    sizes.set(nodePool, Math.max(wanted, sizes.get(nodePool) ?? 0));
  }
  return [...sizes].flatMap(([pool, size]) => Array.from({ length: size }, () => pool));
}

export async function startCluster(declared: Cluster): Promise<SandboxCluster> {
  if (declared.type === 'consul') return { ...(await startConsul()), declared, nodes: new Map() };
  const nomad = await startNomad();
  async function addNode(nodePool: string, index: number): Promise<[string, NomadAgent]> {
    const name = `${declared.name}-${index + 1}`;
    const instanceId = `i-${name}`;
    return [instanceId, await nomad.addClient({ name, nodePool, meta: { [INSTANCE_ID_KEY]: instanceId } })];
  }
  const nodes = await orStop(nomad, () => Promise.all(poolsOf(declared).map(addNode)));
  return { ...nomad, declared, nodes: new Map(nodes) };
}
