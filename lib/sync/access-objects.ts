import type { Existing } from '../kinds/kind.ts';
import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { declarationsOf } from './declared.ts';
import { objectsOf, readInventory } from './inventory.ts';

/** A cluster's policies, roles and auth methods as it lists them, each with its owner's claim, but for those built in. */
export async function readAccessObjects(reader: Reader, cluster: Cluster): Promise<Existing[]> {
  const sections = sectionsOf(cluster).filter(({ kind }) =>
    ['policy', 'role', 'auth method'].includes(kind.name),
  );
  const inventory = await readInventory(reader, declarationsOf(reader.manifest, cluster, sections));
  return sections.flatMap(({ kind }) =>
    objectsOf(inventory, kind).filter(({ name }) => !kind.isBuiltIn?.(name)),
  );
}
