import type { HttpClient } from '../clients/http/client.ts';
import {
  listNamespaceNames,
  mayReadJobs,
  readDrainableNode,
  type DrainableNode,
} from '../clients/nomad/drains.ts';
import { findNodes, readProperties } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { shortId } from '../core/wording.ts';
import type { Run } from '../run/run.ts';
import type { ClusterWithNodes } from './clusters.ts';

/** No policy names it, so only a rule for `*` covers it. */
const ANY_NAMESPACE = 'nomad-steward-any-namespace';

/** A node, and the instance that it runs on. */
export interface InstanceNode extends DrainableNode {
  readonly instanceId: string;
}

/** One cluster's nodes, as one run reaches them. */
export class NodeApi {
  readonly run: Run;
  readonly cluster: ClusterWithNodes;
  readonly nomad: HttpClient;
  #checking: Promise<void> | undefined;

  /** The function's role may not read `credential` when there is a narrower one. */
  static async connect(run: Run, cluster: ClusterWithNodes): Promise<NodeApi> {
    return new NodeApi(
      run,
      cluster,
      await run.connect(cluster, cluster.nodeCredential ?? cluster.credential),
    );
  }

  private constructor(run: Run, cluster: ClusterWithNodes, nomad: HttpClient) {
    this.run = run;
    this.cluster = cluster;
    this.nomad = nomad;
  }

  /** An instance may have been several nodes, one after the other. */
  async on(instanceId: string): Promise<InstanceNode[]> {
    const found = await findNodes(this.nomad, this.cluster.instanceIdAttribute, '==', instanceId);
    const nodes = await Promise.all(found.map(({ id }) => readDrainableNode(this.nomad, id)));
    return nodes.flatMap((node) => (node ? { ...node, instanceId } : []));
  }

  /** Nothing, for a node that names no instance or is gone. */
  async instanceOf({ id }: DrainableNode): Promise<string | undefined> {
    return (await readProperties(this.nomad, id))?.get(this.cluster.instanceIdAttribute);
  }

  /** N1: to a token that may not read their jobs, running tasks look like an empty node. */
  checkTasksAreVisible(): Promise<void> {
    return (this.#checking ??= this.#checkNamespaces());
  }

  async #checkNamespaces(): Promise<void> {
    const namespaces = [ANY_NAMESPACE, ...(await listNamespaceNames(this.nomad))];
    const readable = await Promise.all(namespaces.map((namespace) => mayReadJobs(this.nomad, namespace)));
    const hidden = namespaces.find((_, index) => !readable[index]);
    if (hidden === undefined) return;
    throw new StewardError(
      'denied',
      'The token cannot see every task, so it cannot tell when they have stopped',
      {
        remedy: `Give it \`read-job\` in the namespace "${hidden === ANY_NAMESPACE ? '*' : hidden}".`,
      },
    );
  }

  /** How events name a node. */
  detailOf({
    id,
    name,
    instanceId,
  }: InstanceNode): Record<'cluster' | 'nodeId' | 'nodeName' | 'instanceId', string> {
    return { cluster: this.cluster.name, nodeId: id, nodeName: name, instanceId };
  }

  /** Node names are not unique, so the short id is shown too. */
  describe({ id, name }: InstanceNode): string {
    return `${this.cluster.name}: node ${name} (${shortId(id)})`;
  }
}
