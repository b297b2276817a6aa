import { listServerVersions } from '../clients/nomad/servers.ts';
import { digest } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import { readHiddenValues } from '../reconcile/hidden-values.ts';
import type { Reader } from '../run/run.ts';
import { mapReferences } from '../values/references.ts';
import type { Declared } from './declared.ts';
import { droppedFields, wouldKeepAny, type Desired } from './drift.ts';
import type { Inventory } from './inventory.ts';
import { otherOwnerOf } from './ownership/owners.ts';

export interface Observed extends Inventory {
  readonly desired: readonly Desired[];
}

export function obstacleTo(inventory: Inventory, { kind, key }: Declared): string | undefined {
  if (inventory.unread.has(key)) return 'It could not be read.';
  const remedy = inventory.lacking.get(kind) ?? inventory.lacking.get(key);
  if (remedy) return `This server has no support for it. ${remedy}`;
  const otherOwner = otherOwnerOf(inventory, inventory.objects.get(key));
  return (
    otherOwner &&
    `It belongs to ${otherOwner}. Declare it in one place only. To move it here, as after a rename, first list it under \`disown\` there.`
  );
}

async function readReferences(reader: Reader, spec: object, salt: string): Promise<Partial<Desired>> {
  const read = await readHiddenValues(reader, spec, salt);
  const values = new Map(read.map(({ reference, value }) => [reference, value]));
  const plain = read.filter(({ isSecret }) => !isSecret).map(({ path }) => path.join('.'));
  return {
    spec: mapReferences(spec, ({ reference }) => values.get(reference)),
    secrets: digest(read.map(({ version }) => version)),
    masked: plain.length > 0 ? [...new Set(plain)] : undefined,
  };
}

/** Reads what a declaration refers to and, if a server once dropped a field of it, the servers' versions. */
export async function readDesired(
  reader: Reader,
  inventory: Inventory,
  declared: Declared,
): Promise<Desired> {
  const { kind, key, spec } = declared;
  const blocked = obstacleTo(inventory, declared);
  const read = blocked
    ? { blocked }
    : await readReferences(reader, spec, `${inventory.owner}/${key}`).catch((error: unknown) => ({
        blocked: messageOf(error),
      }));
  const desired = { ...declared, current: inventory.objects.get(key), ...read };
  const dropped = kind.since ? droppedFields(desired) : [];
  if (dropped.length === 0) return desired;
  const versions = await listServerVersions(await reader.connect(inventory.cluster));
  return { ...desired, isUpgraded: wouldKeepAny(kind, dropped, versions) };
}
