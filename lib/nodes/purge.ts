import { purgeNode } from '../clients/nomad/drains.ts';
import type { NodeApi, InstanceNode } from './node-api.ts';
import { merge, type NodeReport } from './report.ts';

/** For a node whose instance has terminated. N2: a node that still answers would only come back. */
export async function purgeOnceDown(
  nodes: NodeApi,
  node: InstanceNode,
  dryRun: boolean,
): Promise<NodeReport> {
  if (node.status !== 'down')
    return merge({
      waiting: [`${nodes.describe(node)} is ${node.status}, and is purged only once it is down.`],
    });
  const detail = nodes.detailOf(node);
  if (!dryRun) {
    await purgeNode(nodes.nomad, node.id);
    nodes.run.publish({ type: 'Node Purged', detail });
  }
  return merge({ changes: [{ action: 'purge', ...detail }] });
}
