import { listLiveAllocations, startDrain, type LiveAllocation } from '../clients/nomad/drains.ts';
import { firstFew } from '../core/wording.ts';
import { drainDeadline, type Departure } from './deadlines.ts';
import type { NodeApi, InstanceNode } from './node-api.ts';
import { merge, type NodeReport } from './report.ts';

const MAX_JOBS_NAMED = 5;

const MESSAGES = {
  termination: 'Auto Scaling is taking this instance out of service',
  'spot-interruption': 'EC2 is interrupting this Spot Instance',
};

/** The times that this manifest wrote on the node's last drain. Nothing, if that drain was anyone else's. */
function ownDrain(
  { run }: NodeApi,
  { drainMeta }: InstanceNode,
): { notice: number; deadline: number } | undefined {
  const { 'nomad-steward': steward, notice = '', deadline = '' } = drainMeta;
  return steward === run.manifest.name
    ? { notice: Date.parse(notice), deadline: Date.parse(deadline) }
    : undefined;
}

/** N3: sending a drain again would replace its deadline and its options. */
async function needsDrain(nodes: NodeApi, node: InstanceNode, departure: Departure): Promise<boolean> {
  const ours = ownDrain(nodes, node);
  if (node.isDraining) {
    // A running drain is replaced only if it is ours and would outlast a Spot interruption.
    const isTooSlow = ours !== undefined && ours.deadline > drainDeadline(nodes.cluster, departure);
    return departure.kind === 'spot-interruption' && isTooSlow;
  }
  // Our drain for this departure has ended or was cancelled. One for an earlier departure does not count.
  if (ours !== undefined && ours.notice >= departure.time) return false;
  if (!node.isDrained) return true;
  const allocations = await listLiveAllocations(nodes.nomad, node.id);
  return allocations.some(({ isSystem, isStopping }) => !isSystem && !isStopping);
}

async function sendDrain(nodes: NodeApi, node: InstanceNode, departure: Departure): Promise<void> {
  const { run, cluster, nomad } = nodes;
  const endsAt = drainDeadline(cluster, departure);
  const deadline = new Date(endsAt).toISOString();
  await startDrain(nomad, node.id, {
    timeLeft: endsAt - run.clock.now(),
    ignoreSystemJobs: cluster.nodes.drain.ignoreSystemJobs,
    meta: {
      message: MESSAGES[departure.kind],
      'nomad-steward': run.manifest.name,
      notice: new Date(departure.time).toISOString(),
      deadline,
    },
  });
  run.publish({
    type: 'Node Draining',
    detail: { ...nodes.detailOf(node), reason: departure.kind, deadline },
  });
}

function jobsOf(allocations: readonly LiveAllocation[]): string {
  const jobs = [...new Set(allocations.map(({ job }) => job))].toSorted();
  return firstFew(jobs, MAX_JOBS_NAMED);
}

/**
 * N1: only the allocations tell. Nomad may call a drain complete long before its last tasks stop, and may leave one
 * open until its deadline though they all have.
 */
async function tasksLeft(nodes: NodeApi, node: InstanceNode): Promise<LiveAllocation[]> {
  const allocations = await listLiveAllocations(nodes.nomad, node.id);
  // A system job that is not stopping by the end of a drain is one that the drain ignored.
  const left = allocations.filter(({ isSystem, isStopping }) => node.isDraining || !isSystem || isStopping);
  if (left.length === 0) await nodes.checkTasksAreVisible();
  return left;
}

interface DrainOptions {
  readonly dryRun: boolean;
  /** The departure is over, so a node that still runs has come back, and must not be drained for it. */
  readonly isStale: boolean;
}

/** Takes one look at a node that is leaving. The report is settled once its tasks have stopped. */
export async function drainNode(
  nodes: NodeApi,
  node: InstanceNode,
  departure: Departure,
  { dryRun, isStale }: DrainOptions,
): Promise<NodeReport> {
  const detail = nodes.detailOf(node);
  if (!isStale && (await needsDrain(nodes, node, departure))) {
    if (!dryRun) await sendDrain(nodes, node, departure);
    return merge({
      changes: [{ action: 'drain', ...detail }],
      waiting: [`${nodes.describe(node)} is draining.`],
    });
  }
  const left = await tasksLeft(nodes, node);
  if (left.length > 0) return merge({ waiting: [`${nodes.describe(node)} still runs ${jobsOf(left)}.`] });
  if (!dryRun && !isStale) nodes.run.publish({ type: 'Node Drained', detail });
  return merge();
}
