import type { Termination } from '../../events/node-events.ts';
import type { AutoScalingReader } from '../clients/aws/auto-scaling.ts';
import { listSilentNodes, readProperties } from '../clients/nomad/nodes.ts';
import { DAY } from '../core/clock.ts';
import { inCluster, type Subject } from '../core/failure.ts';
import { distinct } from '../core/group-by.ts';
import { mergePlans, planEach, type Plan } from '../reconcile/plan.ts';
import type { Result } from '../reconcile/result.ts';
import { attemptEach } from '../run/each.ts';
import { clustersWithNodes } from './clusters.ts';
import { lifecycleHookOf } from './deadlines.ts';
import { depart, type Drainer } from './drainer.ts';
import type { NodeContext } from './inventory.ts';
import { planPurge, type NodeStep } from './plan.ts';
import { checkHook, checkNodes } from './preconditions.ts';
import { hasEnded } from './rules.ts';

/** By default, Nomad itself forgets a node that has been down for this long. */
const LOOK_BACK = DAY;

interface ScheduledRun {
  readonly groupNames: readonly string[];
  /** Purges only in this cluster, and leaves hooks alone, since their instances may be in any. */
  readonly cluster?: string | undefined;
  /** A deployment starts its run before it makes the hooks. */
  readonly isDeployment?: boolean;
}

const inGroup = (name: string): Subject => ({ subject: `Auto Scaling group ${name}` });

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
    cluster.nodes.purge && terminated.size > 0 ? await listSilentNodes(nomad) : [],
    ({ name }) => inCluster(cluster, `node ${name}`),
    async (node) => {
      const instanceId = (await readProperties(nomad, node.id))?.get(cluster.instanceIdAttribute) ?? '';
      const wasTerminated = terminated.has(instanceId);
      const isInGroup = wasTerminated && (await autoScaling.hasInstance(instanceId));
      return hasEnded({ wasTerminated, isInGroup }) ? planPurge(context, { ...node, instanceId }) : {};
    },
  );
}

/** The usual run. It does what lost events would have started, from Auto Scaling's records, and checks what the next drain needs. */
export async function catchUp(
  drainer: Drainer,
  autoScaling: AutoScalingReader,
  { groupNames, cluster, isDeployment }: ScheduledRun,
): Promise<Result<NodeStep>> {
  const { reader, open, settle } = drainer;
  const clusters = clustersWithNodes(reader.manifest, cluster);
  const hookName = lifecycleHookOf(reader.manifest).name;
  const history = await attemptEach(reader, groupNames, inGroup, (name) =>
    autoScaling.terminationsSince(name, reader.clock.now() - LOOK_BACK),
  );
  const activities = history.results.flat();
  const waiting = activities
    .filter(({ state }) => state === 'waiting' && cluster === undefined)
    .map((activity): Termination => ({
      ...activity,
      kind: 'termination',
      hookName,
      foundAt: reader.clock.now(),
    }));
  const terminated = new Set(
    activities.filter(({ state }) => state === 'terminated').map(({ instanceId }) => instanceId),
  );

  const [hooks, purges, unhooked, unnamed] = await Promise.all([
    // These are known to wait right now, so only the hook's own timeout gives up on them.
    Promise.all(waiting.map((termination) => depart(drainer, termination, false))),
    planEach(reader, clusters, inCluster, async (one) =>
      settle(await planPurges(await open(one), autoScaling, terminated)),
    ),
    attemptEach(reader, isDeployment ? [] : groupNames, inGroup, (name) =>
      checkHook(reader, autoScaling, name),
    ),
    checkNodes(reader, cluster, async (one) => (await open(one)).nomad),
  ]);
  const result = mergePlans([...hooks, purges]);
  // A cluster or a group that cannot be read fails each of these alike.
  const failures = [...result.failures, ...history.failures, ...unhooked.failures, ...unnamed];
  return { ...result, failures: distinct(failures, ({ subject, code }) => [subject, code]) };
}
