import { digest } from '../core/digest.ts';
import type { Claim, ClusterObject, Writer } from '../kinds/collection.ts';
import { keyOf } from '../kinds/kind.ts';
import { deliveryConflict } from '../manifest/delivered-parts.ts';
import { PartialWrite } from '../reconcile/apply.ts';
import type { Deduplicate } from './binding-rules/twins.ts';
import { compare } from './compare.ts';
import {
  droppedFields,
  explainDropped,
  findDrift,
  holdsSecrets,
  visibleDrift,
  type Desired,
} from './drift.ts';
import type { Inventory } from './inventory.ts';
import { adoptionOf } from './ownership/adoption.ts';
import { claimChanges, signatureOf } from './ownership/owners.ts';
import { partsToClaim } from './ownership/parts.ts';
import { stepOf, type AclStep } from './steps.ts';

/** An object that the server itself made, and that nobody has set, holds nothing which a rollback must spare. */
function isAsInstalled({ kind, name, current }: Desired): boolean {
  const initial = kind.initial?.(name);
  return initial !== undefined && !current?.owner && compare(kind, current?.spec, initial).length === 0;
}

async function put(writer: Writer, desired: Desired, claim: Claim): Promise<ClusterObject> {
  const { kind, name, current } = desired;
  const write = (spec: object): Promise<ClusterObject> =>
    kind.collection.write(writer, { name, spec, current, claim });
  const written = await write(desired.spec);
  const wasIgnored = written.revision === current?.revision && visibleDrift(desired, written).length > 0;
  if (!wasIgnored || !kind.variant) return written;
  await write(kind.variant(desired.spec));
  return write(desired.spec);
}

/** Plans what makes an object as declared, and ours, if it is not both already. */
export function planWrite(
  inventory: Inventory,
  desired: Desired,
  deduplicate?: Deduplicate,
): AclStep | undefined {
  if (desired.blocked) return stepOf(inventory, desired, { blocked: desired.blocked });
  const { ledger, findDelivery, now } = inventory;
  const { kind, current, spec, secrets = '', masked, adoptedAt } = desired;
  const parts = partsToClaim(findDelivery, desired);
  // An object that differs is not the one that was announced, which may never have been made.
  const wasMadeByUs =
    current && ledger.wasAnnounced(current.key) && visibleDrift(desired, current).length === 0;
  const wasSomeoneElses = !wasMadeByUs && !isAsInstalled(desired);
  const claim = {
    ...signatureOf(inventory),
    masked,
    parts,
    adoptedAt,
    ...adoptionOf(wasSomeoneElses ? current : undefined, parts, now),
  };
  const { drift, incidental } = findDrift(desired, current?.spec, holdsSecrets(desired));
  const hasDrifted = drift.length > 0 && droppedFields(desired).length === 0;
  const adoption = current ? claimChanges(current, claim, hasDrifted) : [];
  if (current && !hasDrifted && adoption.length === 0) return undefined;
  // A shared object with no parts is the same as none.
  if (!current && kind.shared && drift.length === 0) return undefined;
  // A claim in the ledger changes without a write to its object.
  const untouched = kind.ownerIn === 'ledger' && !hasDrifted ? current : undefined;

  const claimAt = (revision: number): Claim =>
    kind.hidesFields ? { ...claim, sent: { revision, settings: digest(spec), secrets } } : claim;

  async function write(writer: Writer): Promise<void> {
    if (untouched) return ledger.record(writer, untouched, { ...claim, sent: untouched.sent });
    // A binding rule has no name to announce, and ends with its method's list.
    if (!current && kind.category === 'access' && !kind.describe)
      await ledger.announce(writer, desired, claim);
    const written = await put(writer, desired, claim);
    const kept = (await deduplicate?.(writer, written)) ?? written;
    await ledger.record(writer, { ...kept, kind, key: keyOf(kind, kept.name) }, claimAt(kept.revision));
    const dropped = kind.hidesFields ? visibleDrift(desired, written) : [];
    if (dropped.length > 0) throw new PartialWrite('unsupported', explainDropped(kind, dropped));
  }

  const edits = untouched ? [] : [...drift, ...incidental];
  const conflict = deliveryConflict(findDelivery, kind, spec);
  const blocked = conflict ? `It ${conflict}` : kind.refuses?.(current?.spec, spec);
  const step = stepOf(inventory, desired, { fields: [...edits, ...adoption], blocked }, write);
  const isCosmetic =
    current && edits.every(({ field }) => field === 'description' || field === kind.exclusive?.field);
  return { ...step, spec, isCosmetic, claim: claimAt(Number.MAX_SAFE_INTEGER) };
}
