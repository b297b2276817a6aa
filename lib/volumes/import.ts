import type * as z from 'zod';
import type { HttpReader } from '../clients/http/client.ts';
import { listCsiVolumes, readCsiVolume, type CsiVolume } from '../clients/nomad/csi-volumes.ts';
import {
  listHostVolumes,
  listStickyClaims,
  readHostVolumes,
  type HostVolume,
} from '../clients/nomad/host-volumes.ts';
import { filterNodeIds, hasPlugin, listNodes } from '../clients/nomad/nodes.ts';
import { withoutEmpty } from '../core/empty.ts';
import { hasCode } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import { csiVolume, hostVolume, isAddressable } from '../manifest/volumes.ts';
import type { Reader } from '../run/run.ts';
import { qualified, showSize } from './common/step.ts';
import { isRegistered } from './host/adoption.ts';
import { markOf } from './host/ownership.ts';
import { noteIn } from './requests/history.ts';

type Declarations = Record<string, object>;

const sharedKeys = (volume: HostVolume | CsiVolume): object => ({
  namespace: volume.namespace !== 'default' ? volume.namespace : undefined,
  pluginId: volume.pluginId,
  capacityMin: showSize(volume.capacityMin),
  capacityMax: showSize(volume.capacityMax),
  capabilities: volume.capabilities,
  parameters: volume.parameters,
});

const hostKeys = (volume: HostVolume): object => ({
  ...sharedKeys(volume),
  ...(isRegistered(volume) && {
    pluginId: undefined,
    hostPath: volume.hostPath,
    capacity: showSize(volume.capacity),
  }),
});

const csiKeys = (volume: CsiVolume): object => ({
  name: volume.name !== volume.id ? volume.name : undefined,
  // Even of a volume that a plugin created, so that the manifest can only ever lead back to the same storage.
  externalId: volume.externalId,
  register: volume.externalId ? undefined : true,
  ...sharedKeys(volume),
  mountOptions: withoutEmpty({ fsType: volume.mountOptions.fsType }),
  context: volume.context,
  topologyRequest: withoutEmpty(volume.topologyRequest),
});

/** Names the nodes, since no rule can be guessed that would put a volume only where its data belongs. */
function pinnedTo(nodeIds: readonly string[]): object {
  if (nodeIds.length === 1) return { nodeId: nodeIds[0] };
  const value = nodeIds.toSorted().join(',');
  return {
    count: 'all',
    constraints: [{ attribute: '${node.unique.id}', operator: 'set_contains_any', value }],
  };
}

/** Nomad takes some volumes that a manifest does not, and one of those would make the whole import invalid. */
function onlyValid({ log }: Reader, subject: string, schema: z.ZodType, all: Declarations): Declarations {
  return Object.fromEntries(
    Object.entries(all).filter(([key, declaration]) => {
      const [issue] = schema.safeParse(declaration).error?.issues ?? [];
      if (issue) log.warn(`${subject} ${key} is left out: its \`${issue.path.join('.')}\` ${issue.message}`);
      return !issue;
    }),
  );
}

/** A volume that names a plugin which its node lacks cannot have been made by it. */
function withoutAbsentPlugins(nomad: HttpReader, volumes: readonly HostVolume[]): Promise<HostVolume[]> {
  const nodesWith = memoize(
    async (pluginId: string) => new Set(await filterNodeIds(nomad, [hasPlugin(pluginId)])),
  );
  return Promise.all(
    volumes.map(async (volume) =>
      volume.pluginId && !markOf(volume) && !(await nodesWith(volume.pluginId)).has(volume.nodeId)
        ? { ...volume, pluginId: undefined }
        : volume,
    ),
  );
}

/** Hands out keys: `data`, then `data-2`. */
function keyMaker(): (name: string) => string {
  const uses = new Map<string, number>();
  return function keyFor(name): string {
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    return use === 1 ? name : keyFor(`${name}-${use}`);
  };
}

async function importHostVolumes({ log }: Reader, nomad: HttpReader): Promise<Declarations> {
  // Without permission this answers 403, while the list of volumes is just empty.
  await listStickyClaims(nomad, '*');
  const all = await readHostVolumes(
    nomad,
    (await listHostVolumes(nomad, '*')).filter((record) => !noteIn(record)),
  );
  const known = new Set((await listNodes(nomad)).map(({ id }) => id));
  const volumes = all.filter((volume) => known.has(volume.nodeId) && markOf(volume)?.id === undefined);
  if (volumes.length < all.length) {
    const left = all.length - volumes.length;
    log.warn(`${nomad.cluster}: host volumes made on demand or on lost nodes are left out (${left}).`);
  }

  const alike = groupBy(
    (await withoutAbsentPlugins(nomad, volumes)).toSorted((a, b) => a.name.localeCompare(b.name, 'en')),
    (volume) => JSON.stringify([volume.name, markOf(volume)?.volume, hostKeys(volume)]),
  );
  const keyFor = keyMaker();
  return Object.fromEntries(
    [...alike.values()].map((group) => {
      const [first] = group;
      const key = keyFor(markOf(first)?.volume ?? first.name);
      const nodeIds = [...new Set(group.map(({ nodeId }) => nodeId))];
      const name = key === first.name ? undefined : first.name;
      return [key, withoutEmpty({ name, ...hostKeys(first), ...pinnedTo(nodeIds) })];
    }),
  );
}

async function importCsiVolumes({ log }: Reader, nomad: HttpReader): Promise<Declarations> {
  const listed = await listCsiVolumes(nomad);
  for (const { id } of listed.filter((one) => !isAddressable(one.id)))
    log.warn(`${nomad.cluster}: CSI volume ${id} is left out: Nomad cannot look up its id.`);
  const found = await Promise.all(
    listed.flatMap((one) => (isAddressable(one.id) ? readCsiVolume(nomad, one) : [])),
  );
  const volumes = found.filter((volume) => volume !== undefined);
  if (volumes.length > 0)
    log.warn(`${nomad.cluster}: Nomad hides the secrets of CSI volumes. Add any under \`secrets\`.`);
  const keyFor = keyMaker();
  return Object.fromEntries(
    volumes.map((volume) => {
      const { id, namespace, mountOptions } = volume;
      if (mountOptions.mountFlags.length > 0) {
        const subject = `${nomad.cluster}: CSI volume ${qualified(namespace, id)}`;
        log.warn(`${subject} has mount flags that Nomad hides. Add them under \`mountOptions\`.`);
      }
      const key = keyFor(id);
      return [key, withoutEmpty({ id: key !== id ? id : undefined, ...csiKeys(volume) })];
    }),
  );
}

/** The manifest keys that declare the volumes which a cluster holds now. */
export async function importVolumes(
  reader: Reader,
  cluster: NomadCluster,
): Promise<{ volumes: Declarations; csiVolumes: Declarations }> {
  const nomad = await reader.connect(cluster, cluster.credential ?? cluster.volumeCredential);
  const host = await importHostVolumes(reader, nomad).catch((error: unknown) => {
    if (!hasCode(error, 'unsupported')) throw error;
    reader.log.info(`${cluster.name}: no host volume is imported, since they came with Nomad 1.10.`);
    return {};
  });
  const csi = await importCsiVolumes(reader, nomad);
  return {
    volumes: onlyValid(reader, `${cluster.name}: host volume`, hostVolume, host),
    csiVolumes: onlyValid(reader, `${cluster.name}: CSI volume`, csiVolume, csi),
  };
}
