import type { Departure } from '../../events/node-events.ts';
import type { LiveAllocation } from '../clients/nomad/drains.ts';
import { isSilent, type Node } from '../clients/nomad/nodes.ts';

/** What one look finds of a node whose instance is about to end. */
interface LeavingNode {
  /** The manifest's name. */
  readonly steward: string;
  readonly node: Pick<Node, 'status' | 'isDraining' | 'isDrained' | 'drainMeta'>;
  readonly allocations: readonly LiveAllocation[];
  readonly departure: Departure;
  /** When a drain for this departure is to end. */
  readonly deadline: number;
}

const isOwnDrain = ({ steward, node }: LeavingNode): boolean => node.drainMeta['nomad-steward'] === steward;

const outlastsInterruption = ({ node, departure, deadline }: LeavingNode): boolean =>
  departure.kind === 'spot-interruption' && Date.parse(node.drainMeta.deadline ?? '') > deadline;

const isForThisDeparture = ({ node, departure }: LeavingNode): boolean =>
  Date.parse(node.drainMeta.notice ?? '') >= departure.time;

const isEmptied = ({ node, allocations }: LeavingNode): boolean =>
  node.isDrained && allocations.every(({ isSystem, isStopping }) => isSystem || isStopping);

/** Sending a drain again would replace its deadline and its options, or overrule a person who cancelled it (N3). */
export function needsDrain(leaving: LeavingNode): boolean {
  if (leaving.node.isDraining) return isOwnDrain(leaving) && outlastsInterruption(leaving);
  if (isOwnDrain(leaving) && isForThisDeparture(leaving)) return false;
  return !isEmptied(leaving);
}

/** At its deadline a drain signals all that is left at once, so system jobs are kept out of one that has other tasks. */
export const hasOtherTasks = ({ allocations }: LeavingNode): boolean =>
  allocations.some(({ isSystem }) => !isSystem);

/** Whether the tasks for which Steward's drain spared the system jobs have all stopped. */
export function isSystemJobsTurn(leaving: LeavingNode): boolean {
  const { node, allocations } = leaving;
  const wereSpared = isOwnDrain(leaving) && node.drainMeta['system-jobs'] === 'later';
  const wasCancelled = !node.isDraining && !node.isDrained;
  return wereSpared && !wasCancelled && !hasOtherTasks(leaving) && allocations.length > 0;
}

/**
 * Only the allocations tell (N1). Nomad may call a drain complete long before its last tasks stop, and may leave one
 * open until its deadline though they all have. A system job that is not stopping after a drain was ignored by it.
 * A silent node hears of no drain, so waiting would stop nothing.
 */
export const tasksLeft = ({ node, allocations }: LeavingNode): LiveAllocation[] =>
  isSilent(node)
    ? []
    : allocations.filter(({ isSystem, isStopping }) => node.isDraining || !isSystem || isStopping);

/**
 * A hook is completed only when the tasks have stopped or the wait is over (N1). No heartbeat extends a late one, but
 * for the one that gives a drain which `startedLate` its whole deadline.
 */
export function hookAction(
  wait: Record<'isDrained' | 'isOver' | 'isLate' | 'needsHeartbeats' | 'startedLate', boolean>,
): 'complete' | 'extend' | undefined {
  if (wait.isDrained || wait.isOver) return 'complete';
  return wait.startedLate || (wait.needsHeartbeats && !wait.isLate) ? 'extend' : undefined;
}

/** An instance that is merely in no group may be alive, and one that a warm pool took back is only stopped (N2). */
export const hasEnded = (instance: { wasTerminated: boolean; isInGroup: boolean }): boolean =>
  instance.wasTerminated && !instance.isInGroup;
