import type { Termination } from '../../events/node-events.ts';
import type { AutoScaling } from '../clients/aws/auto-scaling.ts';
import { listDownNodes } from '../clients/nomad/drains.ts';
import { DAY } from '../core/clock.ts';
import { inCluster } from '../core/failure.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { clustersWithNodes } from './clusters.ts';
import { lifecycleHookOf } from './deadlines.ts';
import { Drainer } from './drainer.ts';
import type { NodeApi } from './node-api.ts';
import { purgeOnceDown } from './purge.ts';
import { merge, type NodeReport } from './report.ts';

/** By default, Nomad itself forgets a node that has been down for this long. */
const LOOK_BACK = DAY;

interface ScheduledRun {
  readonly groupNames: readonly string[];
  /** Purges only in this cluster, and leaves hooks alone, since their instances may be in any. */
  readonly cluster?: string | undefined;
  readonly dryRun: boolean;
}

interface History {
  readonly waiting: readonly Termination[];
  readonly terminated: readonly string[];
}

async function historyOf(run: Run, autoScaling: AutoScaling, groupName: string): Promise<History> {
  const hookName = lifecycleHookOf(run.manifest).name;
  const activities = await autoScaling.terminationsSince(groupName, run.clock.now() - LOOK_BACK);
  return {
    waiting: activities
      .filter(({ state }) => state === 'waiting')
      .map(({ instanceId, startedAt: time }) => ({
        kind: 'termination',
        instanceId,
        time,
        groupName,
        hookName,
      })),
    terminated: activities.filter(({ state }) => state === 'terminated').map(({ instanceId }) => instanceId),
  };
}

/** N2: only if Auto Scaling records that it terminated the instance. One that is merely in no group may be alive. */
async function purgeTerminated(
  nodes: NodeApi,
  autoScaling: AutoScaling,
  terminated: ReadonlySet<string>,
  dryRun: boolean,
): Promise<NodeReport> {
  if (!nodes.cluster.nodes.purge || terminated.size === 0) return merge();
  const { results, failures } = await attemptEach(
    nodes.run,
    await listDownNodes(nodes.nomad),
    ({ name }) => inCluster(nodes.cluster, `node ${name}`),
    async (node) => {
      const instanceId = await nodes.instanceOf(node);
      if (!instanceId || !terminated.has(instanceId)) return {};
      // One that a warm pool took back is only stopped.
      if (await autoScaling.hasInstance(instanceId)) return {};
      return purgeOnceDown(nodes, { ...node, instanceId }, dryRun);
    },
  );
  return merge(...results, { failures });
}

/** The usual run. It does what lost events would have started, from what Auto Scaling has on record. */
export async function catchUp(
  run: Run,
  autoScaling: AutoScaling,
  { groupNames, cluster, dryRun }: ScheduledRun,
): Promise<NodeReport> {
  const clusters = clustersWithNodes(run.manifest, cluster);
  const drainer = new Drainer(run, autoScaling, dryRun);
  const histories = await attemptEach(
    run,
    groupNames,
    (name) => ({ subject: `Auto Scaling group ${name}` }),
    (name) => historyOf(run, autoScaling, name),
  );
  const waiting = cluster === undefined ? histories.results.flatMap((history) => history.waiting) : [];
  const terminated = new Set(histories.results.flatMap((history) => history.terminated));

  const [hooks, purges] = await Promise.all([
    Promise.all(waiting.map((termination) => drainer.resume(termination))),
    attemptEach(run, clusters, inCluster, async (one) => {
      const nodes = await drainer.connect(one);
      // A token that would fail the next drain had better fail now.
      await nodes.checkTasksAreVisible();
      return purgeTerminated(nodes, autoScaling, terminated, dryRun);
    }),
  ]);
  return merge(...hooks, ...purges.results, { failures: [...histories.failures, ...purges.failures] });
}
