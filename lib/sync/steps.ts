import type { Writer } from '../kinds/collection.ts';
import type { Existing, Kind } from '../kinds/kind.ts';
import type { Change, Step } from '../reconcile/plan.ts';
import type { Inventory } from './inventory.ts';

/** One object, and how the cluster has it now. */
export interface AclObject {
  readonly kind: Kind;
  readonly name: string;
  readonly current: Existing | undefined;
}

export interface AclStep extends Step, AclObject {
  readonly needs: Step[];
  /** What the object is to be. A deletion has none. */
  readonly spec?: object | undefined;
  /** It changes nothing that anyone may do. */
  readonly isCosmetic?: boolean;
}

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

export const block = (step: AclStep, blocked: string | undefined): AclStep =>
  blocked ? { ...step, change: { ...step.change, blocked } } : step;

/** An empty step that waits for `needs`, so that M steps can wait for N others with M + N edges, not M × N. */
export function barrier(needs: readonly Step[]): Step[] {
  const [first] = needs;
  return first ? [{ change: { ...first.change, blocked: undefined }, needs, write: nothing }] : [];
}

/** The objects that none of these steps writes or deletes. */
export function untouchedBy(steps: readonly AclStep[], { objects }: Inventory): Existing[] {
  const touched = new Set(steps.map(({ current }) => current?.key));
  return [...objects.values()].filter(({ key }) => !touched.has(key));
}
