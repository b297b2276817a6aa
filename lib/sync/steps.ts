import { memoize } from '../core/memoize.ts';
import type { Claim, Writer } from '../kinds/collection.ts';
import type { Existing, Kind } from '../kinds/kind.ts';
import type { Change, Step } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';
import type { Inventory } from './inventory.ts';

/** One object, and how the cluster has it now. */
export interface AclObject {
  readonly kind: Kind;
  readonly name: string;
  readonly current: Existing | undefined;
}

export interface Undo {
  /** Absent where the old object cannot be written again, as when it held another secret. */
  readonly revert?: ((run: Run) => Promise<void>) | undefined;
}

export interface AclStep extends Step, AclObject {
  change: Change;
  needs: Step[];
  /** What the object is to be. A deletion has none. */
  readonly spec?: object | undefined;
  /** It changes nothing that anyone may do. */
  readonly isCosmetic?: boolean;
  /** What it records of the object's owner. */
  readonly claim?: Claim;
  /** It ends what is no longer declared. */
  readonly isRemoval?: boolean;
  /** It forgets that the object, or a part of it, is ours. */
  readonly isDisowning?: boolean;
  /** Puts the object back as it was, if a change that it is part of fails. */
  undo?: Undo | undefined;
}

/** A step of a sync's plan. That of a volume which is left is about no ACL object. */
export type SyncStep = Step & Partial<Pick<AclStep, 'spec' | 'isRemoval' | 'undo'>>;

const nothing = (): Promise<void> => Promise.resolve();

export function stepOf(
  { cluster }: Inventory,
  { kind, name, current }: AclObject,
  details: Partial<Change>,
  write: (writer: Writer) => Promise<unknown> = nothing,
): AclStep {
  const action = current ? 'update' : 'create';
  return {
    kind,
    name,
    current,
    change: { cluster: cluster.name, kind: kind.name, name, action, fields: [], ...details },
    needs: [],
    async write(run) {
      await write({ client: await run.connect(cluster), timing: run });
    },
  };
}

export const isBlocked = ({ change }: Step): boolean => change.blocked !== undefined;

/** Whether this run will try to make it. */
export const isDue = ({ change }: Step): boolean => !(change.blocked ?? change.waiting ?? change.left);

export const widens = ({ change }: Step): boolean => change.fields.some((field) => field.widens);

/** These steps, and all that they wait for. */
export function withNeeds(steps: readonly Step[]): Set<Step> {
  const reached = new Set(steps);
  for (const { needs } of reached) for (const need of needs) reached.add(need);
  return reached;
}

/** Tells whether a step is one of these, or waits for one. */
export function followersOf(steps: Iterable<Step>): (step: Step) => boolean {
  const leaders = new Set(steps);
  const follows: (step: Step) => boolean = memoize((step) => leaders.has(step) || step.needs.some(follows));
  return follows;
}

export const block = (step: AclStep, blocked: string | undefined): AclStep =>
  blocked ? { ...step, change: { ...step.change, blocked } } : step;

export const ONE_AT_A_TIME = 'Apply the two changes one at a time.';

/** Keeps back a step that others refer to already. */
export function hold(step: AclStep, reason: Pick<Change, 'blocked' | 'waiting'>): void {
  step.change = { ...step.change, ...reason };
  step.needs = [];
}

/** An empty step that waits for `needs`, so that M steps can wait for N others with M + N edges, not M × N. */
export function barrier(needs: readonly Step[]): Step[] {
  const [first] = needs;
  return first
    ? [{ change: { ...first.change, blocked: undefined, waiting: undefined }, needs, write: nothing }]
    : [];
}

/** The objects that none of these steps writes or deletes. */
export function untouchedBy(steps: readonly AclStep[], { objects }: Inventory): Existing[] {
  const touched = new Set(steps.map(({ current }) => current?.key));
  return [...objects.values()].filter(({ key }) => !touched.has(key));
}
