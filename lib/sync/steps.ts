import type { Kind } from '../kinds/kind.ts';
import type { Change, Step } from '../reconcile/plan.ts';
import { compare } from './compare.ts';
import type { AclInventory, Existing } from './inventory.ts';
import { withoutParts, type Parts } from './shared-objects.ts';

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
}

const nothing = (): Promise<void> => Promise.resolve();

export function stepOf(
  { cluster }: AclInventory,
  { kind, name, current }: AclObject,
  details: Partial<Change>,
  write = nothing,
): AclStep {
  const action = current ? 'update' : 'create';
  const change: Change = { cluster: cluster.name, kind: kind.name, name, action, fields: [], ...details };
  if (change.action !== 'delete')
    change.fields = change.fields.map((edit) =>
      kind.widens?.(edit, !current, name) ? { ...edit, widens: true } : edit,
    );
  return { kind, name, current, change, needs: [], write };
}

export const block = (step: AclStep, blocked: string | undefined): AclStep =>
  blocked ? { ...step, change: { ...step.change, blocked } } : step;

/** An empty step that waits for `needs`, so that M steps can wait for N others with M + N edges, not M × N. */
export const barrier = (like: Step, needs: readonly Step[]): Step => ({
  change: { ...like.change, blocked: undefined },
  needs,
  write: nothing,
});

export function planDeletion(inventory: AclInventory, current: Existing, name: string): AclStep {
  const { kind, key, spec, owner } = current;
  const removal = withoutParts(inventory, current);
  const fields = compare(kind, spec, removal);
  const step = stepOf(inventory, { kind, name, current }, { action: 'delete', fields }, async () => {
    await inventory.collectionOf(kind).remove({ ...current, spec: removal ?? spec });
    if (owner) await inventory.ledger?.forget(key);
  });
  // Taking our parts out of a shared object is a write like any other.
  return block(step, removal && fields.length > 0 ? kind.refuses?.(spec, removal) : undefined);
}

/** Prunes the parts of a shared object that is itself still declared. */
export function planRemoval(
  inventory: AclInventory,
  current: Existing,
  { declared, undeclared }: Parts,
): AclStep | undefined {
  const { kind, key, name, spec } = current;
  const removal = withoutParts(inventory, current, [...undeclared]);
  if (!removal || undeclared.length === 0) return undefined;
  const step = stepOf(
    inventory,
    { kind, name, current },
    { fields: compare(kind, spec, removal) },
    async () => {
      await inventory.collectionOf(kind).remove({ ...current, spec: removal });
      await inventory.ledger?.record(key, current, { parts: declared });
    },
  );
  return block(step, kind.refuses?.(spec, removal));
}
