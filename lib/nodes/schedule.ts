import type { Termination } from '../../events/node-events.ts';
import type { AutoScalingReader } from '../clients/aws/auto-scaling.ts';
import { listDownNodes, readProperties } from '../clients/nomad/nodes.ts';
import { DAY } from '../core/clock.ts';
import { inCluster } from '../core/failure.ts';
import { mergePlans, planEach, type Plan } from '../reconcile/plan.ts';
import type { Result } from '../reconcile/result.ts';
import { attemptEach } from '../run/each.ts';
import { clustersWithNodes } from './clusters.ts';
import { lifecycleHookOf } from './deadlines.ts';
import { depart, type Drainer } from './drainer.ts';
import type { NodeContext } from './inventory.ts';
import { planPurge, type NodeStep } from './plan.ts';
import { hasEnded } from './rules.ts';

/** By default, Nomad itself forgets a node that has been down for this long. */
const LOOK_BACK = DAY;

interface ScheduledRun {
  readonly groupNames: readonly string[];
  /** Purges only in this cluster, and leaves hooks alone, since their instances may be in any. */
  readonly cluster?: string | undefined;
}

async function planPurges(
  context: NodeContext,
  autoScaling: AutoScalingReader,
  terminated: ReadonlySet<string>,
): Promise<Plan<NodeStep>> {
  const { reader, cluster, nomad } = context;
  // A token that would fail the next drain had better fail now.
  await context.checkTasksAreVisible();
  return planEach(
    reader,
    cluster.nodes.purge && terminated.size > 0 ? await listDownNodes(nomad) : [],
    ({ name }) => inCluster(cluster, `node ${name}`),
    async (node) => {
      const instanceId = (await readProperties(nomad, node.id))?.get(cluster.instanceIdAttribute) ?? '';
      const wasTerminated = terminated.has(instanceId);
      const isInGroup = wasTerminated && (await autoScaling.hasInstance(instanceId));
      return hasEnded({ wasTerminated, isInGroup }) ? planPurge(context, { ...node, instanceId }) : {};
    },
  );
}

/** The usual run. It does what lost events would have started, from what Auto Scaling has on record. */
export async function catchUp(
  drainer: Drainer,
  autoScaling: AutoScalingReader,
  { groupNames, cluster }: ScheduledRun,
): Promise<Result<NodeStep>> {
  const { reader, open, settle } = drainer;
  const clusters = clustersWithNodes(reader.manifest, cluster);
  const hookName = lifecycleHookOf(reader.manifest).name;
  const history = await attemptEach(
    reader,
    groupNames,
    (name) => ({ subject: `Auto Scaling group ${name}` }),
    (name) => autoScaling.terminationsSince(name, reader.clock.now() - LOOK_BACK),
  );
  const activities = history.results.flat();
  const waiting = activities
    .filter(({ state }) => state === 'waiting' && cluster === undefined)
    .map((activity): Termination => ({ ...activity, kind: 'termination', hookName }));
  const terminated = new Set(
    activities.filter(({ state }) => state === 'terminated').map(({ instanceId }) => instanceId),
  );

  const [hooks, purges] = await Promise.all([
    // These are known to wait right now, so only the hook's own timeout gives up on them.
    Promise.all(waiting.map((termination) => depart(drainer, termination, false))),
    planEach(reader, clusters, inCluster, async (one) =>
      settle(await planPurges(await open(one), autoScaling, terminated)),
    ),
  ]);
  return mergePlans([...hooks, { failures: history.failures }, purges]);
}
