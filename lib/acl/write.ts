import { digest } from '../core/digest.ts';
import type { ClusterObject } from '../kinds/collection.ts';
import type { FieldChange } from '../reconcile/plan.ts';
import { compare } from './compare.ts';
import { isOurs, keyOf, type AclInventory } from './inventory.ts';
import { block, stepOf, type AclObject, type AclStep } from './steps.ts';

/** A declaration whose references have been read. */
export interface Desired {
  readonly spec: object;
  /** A digest of the versions of what was read. */
  readonly secrets: string;
  /** The fields that came from secrets, and that the cluster gives back in the clear. */
  readonly masked?: readonly string[] | undefined;
}

/** A step, if there is anything to do, and what the reader should know either way. */
export interface ObjectPlan {
  readonly step?: AclStep | undefined;
  readonly warnings: readonly string[];
}

/** Says which object a write turned out to stand for, where it may have made a twin. */
export type Deduplicate = (written: ClusterObject) => Promise<ClusterObject>;

/** The fields to write, and those that the server was sent already and did not keep. */
function findDrift(
  { kind, current }: AclObject,
  { spec, secrets }: Desired,
): { toWrite: FieldChange[]; ignored: FieldChange[] } {
  const sent = current?.sent;
  const isUntouched = sent !== undefined && sent.revision === current?.revision;
  const hasTheseSecrets = isUntouched && sent.secrets === secrets;
  const differing = compare(kind, current?.spec, spec, hasTheseSecrets);
  // Writing the same again would only be ignored again.
  if (hasTheseSecrets && sent.settings === digest(spec)) return { toWrite: [], ignored: differing };
  return { toWrite: differing, ignored: [] };
}

function findAdoption(inventory: AclInventory, { current }: AclObject): FieldChange[] {
  if (!current || isOurs(inventory, current)) return [];
  return [{ field: 'owner', before: current.owner, after: inventory.owner }];
}

async function put(
  inventory: AclInventory,
  { kind, name, current }: AclObject,
  { spec, masked }: Desired,
): Promise<ClusterObject> {
  const { write } = inventory.collectionOf(kind);
  const written = await write(name, spec, current, masked);
  const wasDropped =
    written.revision === current?.revision && compare(kind, written.spec, spec, true).length > 0;
  if (!wasDropped || !kind.variant) return written;
  await write(name, kind.variant(spec), current, masked);
  return write(name, spec, current, masked);
}

async function writeAndRecord(
  inventory: AclInventory,
  object: AclObject,
  desired: Desired,
  deduplicate: Deduplicate | undefined,
): Promise<void> {
  const { kind } = object;
  const { spec, secrets, masked } = desired;
  const written = await put(inventory, object, desired);
  const kept = (await deduplicate?.(written)) ?? written;
  const sent = kind.hidesFields ? { revision: kept.revision, settings: digest(spec), secrets } : undefined;
  await inventory.ledger?.record(keyOf(inventory, kind, kept.name), kept, { sent, masked });
}

/** Plans what makes an object as declared, and ours. */
export function planWrite(
  inventory: AclInventory,
  object: AclObject,
  desired: Desired,
  deduplicate?: Deduplicate,
): ObjectPlan {
  const { ledger } = inventory;
  const { kind, name, current } = object;
  const { toWrite, ignored } = findDrift(object, desired);
  const fields = [...toWrite, ...findAdoption(inventory, object)];
  const warnings = ignored.map(
    ({ field }) =>
      `${kind.name} ${name}: the server does not keep \`${field}\`. Upgrade it, or remove that key.`,
  );
  if (current && fields.length === 0) return { warnings };

  const step = stepOf(inventory, object, { fields }, () =>
    // Where there is a ledger, adopting an object does not touch it.
    ledger && current && toWrite.length === 0
      ? ledger.record(current.key, current, { sent: current.sent, masked: desired.masked })
      : writeAndRecord(inventory, object, desired, deduplicate),
  );
  const refusal = current && kind.refuses?.(current.spec, desired.spec);
  return { step: block({ ...step, spec: desired.spec }, refusal), warnings };
}
