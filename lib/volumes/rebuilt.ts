import { StewardError } from '../core/errors.ts';
import { throwIfFailed } from '../core/failure.ts';
import { shellQuoted } from '../core/wording.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import type { Reader } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { desiredVolume } from './host/desired.ts';
import { readInventory } from './host/inventory.ts';
import { registerCommand } from './host/recovery.ts';
import { planUpdates } from './host/update.ts';
import { openCluster } from './plan.ts';

/** Nothing tells which ids an on-demand declaration had, so only a person can say that all are back. */
export async function lackingVolumes(
  reader: Reader,
  cluster: NomadCluster,
  declarations: HostVolumeDeclaration[],
): Promise<HostVolumeDeclaration[]> {
  const inventory = await readInventory(await openCluster(reader, cluster, false), declarations);
  throwIfFailed(inventory.failures);
  const isLacking = await Promise.all(
    declarations.map(async (declaration) => {
      const { onDemand, count } = declaration;
      if (onDemand) return true;
      const { nodesWithVolume } = await planUpdates(desiredVolume(inventory, declaration));
      return nodesWithVolume.size < (count === 'all' ? 1 : count);
    }),
  );
  return declarations.filter((_, index) => isLacking[index]);
}

/**
 * D1. Rebuilt servers have no record of any volume, so the first run that can log in would make each anew, empty. This
 * must pass before Steward has a credential again. Without a `token`, the cluster is taken to have no volume.
 */
export async function requireVolumesBack(
  reader: Reader,
  cluster: NomadCluster,
  held: HostVolumeDeclaration[],
  token: Reference | undefined,
): Promise<void> {
  const lacking = token ? await lackingVolumes(reader, { ...cluster, credential: token }, held) : held;
  if (lacking.length === 0) return;
  const keys = lacking.map(({ key }) => key);
  const commands = lacking.map(
    (one) => `  ${registerCommand(reader.manifest.name, one, one.onDemand ? 'ID' : undefined)}`,
  );
  const bootstrap = token ? '' : 'run `nomad acl bootstrap` and export its token as NOMAD_TOKEN. Then ';
  const lines = [
    `${cluster.name} seems to have been rebuilt, and lacks these volumes: ${keys.join(', ')}. With a credential, Steward would make them anew, empty, so it has stored none.`,
    `To keep their data, ${bootstrap}register each directory on the node that has it, and run \`steward init ${cluster.name}\`:`,
    ...commands,
    `To accept empty volumes for whatever is not registered, add \`--accept-empty ${shellQuoted(keys.join(','))}\` to this command, or name only some.`,
  ];
  throw new StewardError('held', lines.join('\n'));
}
