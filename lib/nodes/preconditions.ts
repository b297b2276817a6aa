import type { AutoScalingReader } from '../clients/aws/auto-scaling.ts';
import type { HttpReader } from '../clients/http/client.ts';
import { describeNode, filterNodeIds, listNodes } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import { inCluster, type Failure } from '../core/failure.ts';
import { firstFew, shellQuoted } from '../core/wording.ts';
import { attemptEach } from '../run/each.ts';
import type { Reader } from '../run/run.ts';
import { clustersWithNodes, type ClusterWithNodes } from './clusters.ts';
import { lifecycleHookOf } from './deadlines.ts';

/** What a drain needs. Without it an instance ends undrained and nothing fails, so it is checked beforehand (N4). */

const MAX_NODES_NAMED = 5;

async function checkInstanceIds(nomad: HttpReader, cluster: ClusterWithNodes): Promise<void> {
  const { instanceIdAttribute: attribute, nodes: settings } = cluster;
  // Listed first, or a node that joins between the two reads would seem to lack its id.
  const nodes = await listNodes(nomad);
  const known = new Set(
    await filterNodeIds(nomad, [
      { attribute, operator: 'is_set', value: '' },
      { attribute, operator: 'matches', value: '^i-' },
    ]),
  );
  const unknown = nodes.filter(
    ({ id, status, pool }) =>
      status === 'ready' && !known.has(id) && !settings.poolsOutsideEc2.includes(pool),
  );
  if (unknown.length === 0) return;
  throw new StewardError(
    'no-instance-id',
    `These nodes have no instance id in ${attribute}, so they would end undrained: ${firstFew(unknown.map(describeNode), MAX_NODES_NAMED)}`,
    {
      remedy:
        'Let Nomad reach the instance metadata, or correct `instanceIdAttribute`. List the pools of other machines in `nodes.poolsOutsideEc2`.',
    },
  );
}

/** A failure for each cluster with a ready node that no event could name. */
export async function checkNodes(
  reader: Reader,
  only: string | undefined,
  connect: (cluster: ClusterWithNodes) => Promise<HttpReader>,
): Promise<Failure[]> {
  const clusters = clustersWithNodes(reader.manifest, only);
  const { failures } = await attemptEach(reader, clusters, inCluster, async (cluster) =>
    checkInstanceIds(await connect(cluster), cluster),
  );
  return failures;
}

/** A group that is made anew has no hook, and CloudFormation, which owns the hook, does not notice. */
export async function checkHook(
  { manifest }: Reader,
  autoScaling: AutoScalingReader,
  groupName: string,
): Promise<void> {
  const { name, timeoutSeconds } = lifecycleHookOf(manifest);
  const found = await autoScaling.terminationHookTimeout(groupName, name);
  if (found !== undefined && found >= timeoutSeconds) return;
  const fault = found === undefined ? 'is missing' : `waits only ${found} seconds`;
  const command = [
    `aws autoscaling put-lifecycle-hook --auto-scaling-group-name ${shellQuoted(groupName)} --lifecycle-hook-name ${name}`,
    `--lifecycle-transition autoscaling:EC2_INSTANCE_TERMINATING --heartbeat-timeout ${timeoutSeconds} --default-result CONTINUE`,
  ].join(' ');
  throw new StewardError('no-hook', `The hook ${name} ${fault}, so the group's nodes would end undrained`, {
    remedy: `Put it back: \`${command}\`.`,
  });
}
