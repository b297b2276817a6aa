import { throwIfFailed } from '../core/failure.ts';
import type { Existing } from '../kinds/kind.ts';
import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { declarationsOf } from './declared.ts';
import { visibleDrift } from './drift.ts';
import { objectsOf, readInFull, readInventory, type Inventory } from './inventory.ts';
import { isOurs } from './ownership/owners.ts';

function listAccessObjects(reader: Reader, cluster: Cluster): Promise<Inventory> {
  const sections = sectionsOf(cluster).filter(({ kind }) =>
    ['policy', 'role', 'auth method'].includes(kind.name),
  );
  return readInventory(reader, declarationsOf(reader.manifest, cluster, sections));
}

/** A cluster's policies, roles and auth methods as it lists them, each with its owner's claim, but for those built in. */
export async function readAccessObjects(reader: Reader, cluster: Cluster): Promise<Existing[]> {
  const inventory = await listAccessObjects(reader, cluster);
  return inventory.sections.flatMap(({ kind }) =>
    objectsOf(inventory, kind).filter(({ name }) => !kind.isBuiltIn?.(name)),
  );
}

/** The policies and roles that have only their name in common with a declared one: they differ from it, and are not ours. */
export async function readNamesakes(reader: Reader, cluster: Cluster): Promise<Existing[]> {
  const inventory = await listAccessObjects(reader, cluster);
  const { objects, declared } = inventory;
  const others = [...objects.values()].filter(
    (one) => one.kind !== inventory.methods && declared.has(one.key) && !isOurs(inventory, one),
  );
  throwIfFailed(await readInFull(reader, inventory, others));
  return others.flatMap(({ key }) => {
    const [declaration, current] = [declared.get(key), objects.get(key)];
    return declaration && current && visibleDrift({ ...declaration, current }, current).length > 0
      ? current
      : [];
  });
}
