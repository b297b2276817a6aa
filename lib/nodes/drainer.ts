import { noticeOf, type Departure, type Notice } from '../../events/node-events.ts';
import type { Message } from '../../events/sqs.ts';
import { findNodes, type Node } from '../clients/nomad/nodes.ts';
import { failureOf, inCluster, type Failure, type Subject } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import { applyPlan } from '../reconcile/apply.ts';
import { mergePlans, planEach, type Plan } from '../reconcile/plan.ts';
import type { Answer } from '../reconcile/queue.ts';
import type { Result } from '../reconcile/result.ts';
import { attemptEach } from '../run/each.ts';
import type { Reader, Run } from '../run/run.ts';
import { clustersWithNodes, type ClusterWithNodes } from './clusters.ts';
import { isLate, isPurgeOverdue, lifecycleHookOf } from './deadlines.ts';
import { openCluster, type InstanceNode, type NodeContext } from './inventory.ts';
import {
  hookStep,
  isFinished,
  planDrain,
  planPurge,
  summaryOf,
  type NodePlan,
  type NodeStep,
  type NodeSummary,
} from './plan.ts';
import { hookAction } from './rules.ts';

type NodeResult = Result<NodeStep>;
type NodeAnswer = Omit<Answer<NodeSummary>, 'message'>;

/** One invocation of `drain-nodes`. It never waits: the queue brings an unfinished event again. */
export interface Drainer {
  readonly reader: Reader;
  readonly open: (cluster: ClusterWithNodes) => Promise<NodeContext>;
  /** Applies a plan, or only shows it. */
  readonly settle: (plan: Plan<NodeStep>) => NodeResult | Promise<NodeResult>;
}

export const drainerOf = (reader: Reader, settle: Drainer['settle']): Drainer => ({
  reader,
  open: memoize((cluster) => openCluster(reader, cluster)),
  settle,
});

/** Gives a result for each cluster that knows the instance, and a failure for each that could not be asked. */
async function settleNodesOf(
  { reader, open, settle }: Drainer,
  instanceId: string,
  clusters: readonly ClusterWithNodes[],
  plan: (context: NodeContext, node: InstanceNode) => NodePlan | Promise<NodePlan>,
): Promise<{ results: NodeResult[]; failures: Failure[] }> {
  const subjectOf = (cluster: ClusterWithNodes): Subject => inCluster(cluster, `instance ${instanceId}`);
  const { results, failures } = await attemptEach(reader, clusters, subjectOf, async (cluster) => {
    const context = await open(cluster);
    // An instance may have been several nodes, one after the other.
    const nodes = await findNodes(context.nomad, cluster.instanceIdAttribute, instanceId);
    if (nodes.length === 0) return [];
    const planNode = async (node: Node): Promise<NodePlan> => plan(context, { ...node, instanceId });
    return settle(await planEach(reader, nodes, () => subjectOf(cluster), planNode));
  });
  return { results: results.flat(), failures };
}

async function drain(drainer: Drainer, departure: Departure, isOver: boolean): Promise<NodeResult> {
  const { kind, instanceId } = departure;
  const clusters = clustersWithNodes(drainer.reader.manifest);
  const { results, failures } = await settleNodesOf(drainer, instanceId, clusters, (context, node) =>
    planDrain(context, node, departure, isOver),
  );
  // An instance that one cluster knows does not wait for another that is down (S2).
  if (results.length > 0) return mergePlans(results);
  // A Spot warning comes for every instance of the region, but a group with our hook should hold only nodes.
  if (failures.length > 0 || kind === 'spot-interruption') return mergePlans([{ failures }]);
  const warning = `The instance ${instanceId} is not a node. If it was, check \`instanceIdAttribute\`.`;
  return mergePlans([{ warnings: [warning] }]);
}

/** Drains the instance's nodes, and then decides about its hook from what came of that. */
export async function depart(drainer: Drainer, departure: Departure, isOver: boolean): Promise<NodeResult> {
  const { reader, settle } = drainer;
  const drained = await drain(drainer, departure, isOver);
  if (departure.kind !== 'termination') return drained;
  const summary = summaryOf(drained);
  const action = hookAction({
    isDrained: isFinished(summary),
    startedLate: departure.foundAt !== undefined && summary.changes.length > 0,
    isOver,
    isLate: isLate(reader.manifest, departure, reader.clock.now()),
    needsHeartbeats: lifecycleHookOf(reader.manifest).needsHeartbeats,
  });
  const steps = action ? [hookStep(departure, action)] : [];
  return mergePlans([drained, await settle(mergePlans([{ steps }]))]);
}

function answerWith(result: Partial<NodeResult>, mayWait = true): NodeAnswer {
  const summary = summaryOf(result);
  return { summary, alarms: [], nextTry: mayWait && !isFinished(summary) ? 'later' : undefined };
}

/** The last answer to an event. Whatever it still waits for has failed. */
function giveUp(result: Partial<NodeResult>, instanceId?: string): NodeAnswer {
  const summary = summaryOf(result);
  const unstopped = summary.waiting.map((what): Failure => ({
    subject: instanceId ?? 'event',
    code: 'not-drained',
    message: `The time is over, and ${what} Check its jobs' \`kill_timeout\`, and whether a person changed the drain.`,
  }));
  const failures = [...summary.failures, ...unstopped];
  const alarms = failures.map(({ cluster, code, message }) => ({
    type: 'Node Drain Failed' as const,
    detail: { cluster, instanceId, error: { code, message } },
  }));
  return { summary: { ...summary, waiting: [], failures }, alarms };
}

async function answerNotice(drainer: Drainer, notice: Notice): Promise<NodeAnswer> {
  const { manifest, clock } = drainer.reader;
  if (notice.kind === 'ignored') return answerWith({ warnings: [notice.reason] });
  if (notice.kind === 'terminated') {
    const clusters = clustersWithNodes(manifest).filter(({ nodes }) => nodes.purge);
    const { results, failures } = await settleNodesOf(drainer, notice.instanceId, clusters, planPurge);
    return answerWith(mergePlans([...results, { failures }]), !isPurgeOverdue(notice.time, clock.now()));
  }
  if (notice.kind === 'termination' && notice.hookName !== lifecycleHookOf(manifest).name)
    return answerWith({ warnings: [`The lifecycle hook ${notice.hookName} is not this manifest's.`] });
  const isOver = isLate(manifest, notice, clock.now());
  const result = await depart(drainer, notice, isOver);
  return isOver ? giveUp(result, notice.instanceId) : answerWith(result);
}

export function answerNotices(run: Run, batch: readonly Message[]): Promise<Answer<NodeSummary>[]> {
  const drainer = drainerOf(run, (plan) => applyPlan(run, plan));
  // So that the copies of an event in one batch do not race each other.
  const answerOnce = memoize((notice: Notice) => answerNotice(drainer, notice), JSON.stringify);
  const answers = batch.map(async (message) => {
    try {
      return { message, ...(await answerOnce(noticeOf(message.event, message.sentAt))) };
    } catch (error) {
      return { message, ...giveUp({ failures: [failureOf(run.log, { subject: 'event' }, error)] }) };
    }
  });
  return Promise.all(answers);
}
