import { isDeepStrictEqual } from 'node:util';
import { digest } from '../core/digest.ts';
import type { ClusterObject } from '../kinds/collection.ts';
import type { Kind } from '../kinds/kind.ts';
import { deliveryConflict } from '../manifest/delivered-parts.ts';
import { PartialWrite } from '../reconcile/apply.ts';
import type { FieldChange } from '../reconcile/plan.ts';
import { compare, unknownSettingsOf } from './compare.ts';
import { explainDropped } from './dropped-fields.ts';
import { isOurs, keyOf, type AclInventory } from './inventory.ts';
import { partsOf } from './shared-objects.ts';
import { block, planRemoval, stepOf, type AclObject, type AclStep } from './steps.ts';

/** A declaration whose references have been read. */
export interface Desired {
  readonly spec: object;
  /** A digest of the versions of what was read. */
  readonly secrets: string;
  /** The fields that came from secrets, and that the cluster gives back in the clear. */
  readonly masked?: readonly string[] | undefined;
  /** Of a shared object, the parts that are to be ours. */
  readonly parts?: readonly string[] | undefined;
}

export interface ObjectPlan {
  /** If there is anything to do. */
  readonly step?: AclStep | undefined;
  /** Removes a shared object's undeclared parts. It is made only when pruning. */
  readonly removal?: AclStep | undefined;
  /** The fields that the server was sent already and did not keep. */
  readonly ignored: readonly FieldChange[];
}

/** Removes the duplicates that a write may have made, and returns the object that is kept. */
export type Deduplicate = (written: ClusterObject) => Promise<ClusterObject>;

/** The differences that call for a write, and the unknown settings that one would drop on the way. */
function findDifferences(
  kind: Kind,
  stored: object | undefined,
  spec: object,
  hasTheseSecrets: boolean,
): { drift: FieldChange[]; incidental: FieldChange[] } {
  const unknown = unknownSettingsOf(stored);
  const isDrift = ({ field }: FieldChange): boolean => unknown.get(field)?.isDrift ?? true;
  const all = compare(kind, stored, spec, hasTheseSecrets);
  return { drift: all.filter(isDrift), incidental: all.filter((change) => !isDrift(change)) };
}

function findDrift(
  { kind, current }: AclObject,
  { spec, secrets }: Desired,
): Record<'toWrite' | 'ignored' | 'incidental', FieldChange[]> {
  const sent = current?.sent;
  const isUntouched = sent !== undefined && sent.revision === current?.revision;
  const hasTheseSecrets = isUntouched && sent.secrets === secrets;
  const { drift, incidental } = findDifferences(kind, current?.spec, spec, hasTheseSecrets);
  // Writing the same again would only be ignored again.
  if (hasTheseSecrets && sent.settings === digest(spec)) return { toWrite: [], ignored: drift, incidental };
  return { toWrite: drift, ignored: [], incidental };
}

const notKept = (kind: Kind, written: ClusterObject, spec: object): FieldChange[] =>
  findDifferences(kind, written.spec, spec, true).drift;

function findAdoption(
  inventory: AclInventory,
  { current }: AclObject,
  { parts }: Desired,
  toWrite: readonly FieldChange[],
): FieldChange[] {
  if (!current) return [];
  if (!isOurs(inventory, current)) return [{ field: 'owner', before: current.owner, after: inventory.owner }];
  // A write records its parts anyway, and the plan shows them as its fields.
  if (toWrite.length > 0 || isDeepStrictEqual(current.parts, parts)) return [];
  return [{ field: 'ownedItems', before: current.parts, after: parts }];
}

async function put(
  inventory: AclInventory,
  { kind, name, current }: AclObject,
  { spec, masked }: Desired,
): Promise<ClusterObject> {
  const { write } = inventory.collectionOf(kind);
  const written = await write(name, spec, current, masked);
  const wasDropped = written.revision === current?.revision && notKept(kind, written, spec).length > 0;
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
  const { spec, secrets, masked, parts } = desired;
  const written = await put(inventory, object, desired);
  const kept = (await deduplicate?.(written)) ?? written;
  const sent = kind.hidesFields ? { revision: kept.revision, settings: digest(spec), secrets } : undefined;
  await inventory.ledger?.record(keyOf(inventory, kind, kept.name), kept, { sent, masked, parts });
  const dropped = kind.hidesFields ? notKept(kind, written, spec) : [];
  if (dropped.length > 0) throw new PartialWrite('unsupported', explainDropped(kind, dropped));
}

/** Plans what makes an object as declared, and ours. */
export function planWrite(
  inventory: AclInventory,
  object: AclObject,
  resolved: Omit<Desired, 'parts'>,
  deduplicate?: Deduplicate,
): ObjectPlan {
  const { ledger } = inventory;
  const { kind, current } = object;
  const parts = partsOf(inventory, kind, current, resolved.spec);
  const desired = { ...resolved, parts: parts && [...parts.declared, ...parts.undeclared].toSorted() };
  const removal = current && parts && planRemoval(inventory, current, parts);
  const { toWrite, ignored, incidental } = findDrift(object, desired);
  const adoption = findAdoption(inventory, object, desired, toWrite);
  if (current && toWrite.length + adoption.length === 0) return { removal, ignored };

  // Where there is a ledger, adopting an object does not touch it.
  const step =
    ledger && current && toWrite.length === 0
      ? stepOf(inventory, object, { fields: adoption }, () =>
          ledger.record(current.key, current, { ...desired, sent: current.sent }),
        )
      : stepOf(inventory, object, { fields: [...toWrite, ...incidental, ...adoption] }, () =>
          writeAndRecord(inventory, object, desired, deduplicate),
        );
  const conflict = deliveryConflict(inventory.findDelivery, kind, desired.spec);
  const refusal = conflict ? `It ${conflict}` : kind.refuses?.(current?.spec, desired.spec);
  return { step: block({ ...step, spec: desired.spec }, refusal), removal, ignored };
}
