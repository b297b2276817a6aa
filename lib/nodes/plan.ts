import type { Departure, Termination } from '../../events/node-events.ts';
import { AutoScaling } from '../clients/aws/auto-scaling.ts';
import { listLiveAllocations, purgeNode, startDrain } from '../clients/nomad/drains.ts';
import { describeNode, isSilent } from '../clients/nomad/nodes.ts';
import { inCluster } from '../core/failure.ts';
import { firstFew } from '../core/wording.ts';
import type { Change, Plan, Step } from '../reconcile/plan.ts';
import type { Report, Result } from '../reconcile/result.ts';
import { drainDeadline, noticeTime } from './deadlines.ts';
import type { InstanceNode, NodeContext } from './inventory.ts';
import { hasOtherTasks, isSystemJobsTurn, needsDrain, tasksLeft } from './rules.ts';

interface NodeChange extends Partial<Record<'cluster' | 'nodeId' | 'nodeName', string>> {
  /** `continue` completes the instance's lifecycle hook. */
  readonly action: 'drain' | 'continue' | 'purge';
  readonly instanceId: string;
}

export interface NodeStep extends Step {
  /** How the function's reply lists it. An announcement or a heartbeat is not listed. */
  readonly listed?: NodeChange;
  /** What it leaves to be waited for, once it is made. */
  readonly thenWaiting?: string;
}

export type NodePlan = Partial<Plan<NodeStep>>;

const MAX_JOBS_NAMED = 5;

const MESSAGES = {
  termination: 'Auto Scaling is taking this instance out of service',
  'spot-interruption': 'EC2 is interrupting this Spot Instance',
};

/** How events name a node. */
const detailOf = ({ cluster }: NodeContext, { id, name, instanceId }: InstanceNode) => ({
  cluster: cluster.name,
  nodeId: id,
  nodeName: name,
  instanceId,
});

const describe = ({ cluster }: NodeContext, node: InstanceNode): string =>
  `${cluster.name}: node ${describeNode(node)}`;

const stepOn = (
  { cluster }: NodeContext,
  node: InstanceNode,
  change: Pick<Change, 'action' | 'waiting'>,
  write: Step['write'] = () => Promise.resolve(),
): NodeStep => ({
  change: { cluster: cluster.name, kind: 'node', name: describeNode(node), fields: [], ...change },
  subject: inCluster(cluster, `instance ${node.instanceId}`),
  needs: [],
  write,
});

/** A drain's system jobs are stopped with it, by a second drain, or never. */
type SystemJobs = 'stopped' | 'later' | 'ignored';

function drainStep(
  context: NodeContext,
  node: InstanceNode,
  departure: Departure,
  { systemJobs, isAnnounced }: { systemJobs: SystemJobs; isAnnounced: boolean },
): NodeStep {
  const { cluster, credential } = context;
  const detail = detailOf(context, node);
  const endsAt = drainDeadline(cluster, departure);
  const deadline = new Date(endsAt).toISOString();
  const step = stepOn(context, node, { action: 'update' }, async (run) => {
    await startDrain(await run.connect(cluster, credential), node.id, {
      timeLeft: endsAt - run.clock.now(),
      ignoreSystemJobs: systemJobs !== 'stopped',
      meta: {
        message: MESSAGES[departure.kind],
        'nomad-steward': run.manifest.name,
        notice: new Date(noticeTime(departure)).toISOString(),
        deadline,
        'system-jobs': systemJobs,
      },
    });
    if (isAnnounced)
      run.publish({ type: 'Node Draining', detail: { ...detail, reason: departure.kind, deadline } });
  });
  const thenWaiting = `${describe(context, node)} is draining.`;
  return { ...step, listed: { action: 'drain', ...detail }, thenWaiting };
}

/** Takes one look at a node that is leaving. If the departure `isOver`, a node that still runs has come back. */
export async function planDrain(
  context: NodeContext,
  node: InstanceNode,
  departure: Departure,
  isOver: boolean,
): Promise<NodePlan> {
  const { reader, cluster, nomad } = context;
  const allocations = await listLiveAllocations(nomad, node.id);
  const deadline = drainDeadline(cluster, departure);
  const leaving = { steward: reader.manifest.name, node, allocations, departure, deadline };
  const isAnnounced = needsDrain(leaving);
  if (!isOver && (isAnnounced || isSystemJobsTurn(leaving))) {
    const turn = hasOtherTasks(leaving) ? 'later' : 'stopped';
    const systemJobs = cluster.nodes.drain.ignoreSystemJobs ? 'ignored' : turn;
    return { steps: [drainStep(context, node, departure, { systemJobs, isAnnounced })] };
  }

  const jobs = [...new Set(tasksLeft(leaving).map(({ job }) => job))].toSorted();
  if (jobs.length > 0) {
    const waiting = `${describe(context, node)} still runs ${firstFew(jobs, MAX_JOBS_NAMED)}.`;
    return { steps: [stepOn(context, node, { action: 'update', waiting })] };
  }
  await context.checkTasksAreVisible();
  const announcement = stepOn(context, node, { action: 'update' }, async (run) =>
    run.publish({ type: 'Node Drained', detail: detailOf(context, node) }),
  );
  return { steps: isOver ? [] : [announcement] };
}

/** For a node whose instance has terminated. One that still answers would only come back (N2). */
export function planPurge(context: NodeContext, node: InstanceNode): NodePlan {
  if (!isSilent(node)) {
    const waiting = `${describe(context, node)} is ${node.status}, and is purged only once it is down or disconnected.`;
    return { steps: [stepOn(context, node, { action: 'delete', waiting })] };
  }
  const detail = detailOf(context, node);
  const step = stepOn(context, node, { action: 'delete' }, async (run) => {
    await purgeNode(await run.connect(context.cluster, context.credential), node.id);
    run.publish({ type: 'Node Purged', detail });
  });
  return { steps: [{ ...step, listed: { action: 'purge', ...detail } }] };
}

export function hookStep(termination: Termination, action: 'complete' | 'extend'): NodeStep {
  const { instanceId } = termination;
  return {
    // A hook is Auto Scaling's, and its instance may be in any cluster or in none.
    change: { cluster: '', kind: 'lifecycle hook', name: instanceId, action: 'update', fields: [] },
    subject: { subject: instanceId },
    needs: [],
    listed: action === 'complete' ? { action: 'continue', instanceId } : undefined,
    write(run) {
      const autoScaling = new AutoScaling(run, run.aws);
      return action === 'complete'
        ? autoScaling.completeHook(termination)
        : autoScaling.extendHook(termination);
    },
  };
}

export interface NodeSummary extends Omit<Report, 'changes'> {
  readonly changes: NodeChange[];
  /** What is still being waited for, as sentences. */
  readonly waiting: string[];
}

/** A result, as the function's reply. */
export function summaryOf({
  steps = [],
  warnings = [],
  failures = [],
}: Partial<Result<NodeStep>>): NodeSummary {
  const sound = steps.filter(({ failure }) => !failure);
  return {
    changes: sound.flatMap(({ listed }) => listed ?? []),
    waiting: sound.flatMap(({ change, thenWaiting }) => change.waiting ?? thenWaiting ?? []),
    warnings: [...warnings],
    failures: [...failures],
  };
}

/** Another look could do no more. */
export const isFinished = ({ waiting, failures }: NodeSummary): boolean =>
  waiting.length + failures.length === 0;
