import type { HttpReader } from '../clients/http/client.ts';
import { tolerate } from '../clients/http/request.ts';
import { listCsiVolumes } from '../clients/nomad/csi-volumes.ts';
import { listHostVolumes, readHostVolumes } from '../clients/nomad/host-volumes.ts';
import { listRecords, readRecord } from '../clients/nomad/records.ts';
import { groupBy, type Group } from '../core/group-by.ts';
import { asCredential, firstFew, shellQuoted } from '../core/wording.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import type { Change } from '../reconcile/plan.ts';
import { csiRecordsOf } from './csi/hidden.ts';
import { markOf, takesName } from './host/ownership.ts';

const IDS_NAMED = 3;

interface Left {
  readonly kind: 'host volume' | 'CSI volume';
  readonly namespace: string;
  readonly name: string;
  readonly id: string;
  /** The directory that a plugin made, and erases with the volume. */
  readonly erases?: string | undefined;
}

async function leftHostVolumes(
  nomad: HttpReader,
  steward: string,
  { volumes }: NomadCluster,
): Promise<Left[]> {
  // Before 1.10 Nomad has none, and does not know the question.
  const all = (await listHostVolumes(nomad, '*').catch(tolerate(400))) ?? [];
  const undeclared = all.filter(
    ({ namespace, name }) => !volumes.some((one) => one.namespace === namespace && takesName(one, name)),
  );
  return (await readHostVolumes(nomad, undeclared)).flatMap((volume) =>
    markOf(volume)?.steward === steward
      ? { ...volume, kind: 'host volume', erases: volume.pluginId && volume.hostPath }
      : [],
  );
}

async function leftCsiVolumes(
  nomad: HttpReader,
  steward: string,
  { csiVolumes }: NomadCluster,
): Promise<Left[]> {
  const records = await listRecords(nomad, { namespace: '*', path: csiRecordsOf(steward) });
  if (records.length === 0) return [];
  const read = records.map(async (at) => ({ ...at, id: (await readRecord(nomad, at)).items.get('id') }));
  const [recorded, all] = await Promise.all([Promise.all(read), listCsiVolumes(nomad)]);
  return all.flatMap(({ namespace, id }) => {
    const isSame = (one: { namespace: string; id?: string }): boolean =>
      one.namespace === namespace && one.id === id;
    return recorded.some(isSame) && !csiVolumes.some(isSame)
      ? { kind: 'CSI volume', namespace, name: id, id }
      : [];
  });
}

/** How a person ends volumes of one name. After a rename, a declared volume may well have the same storage. */
function howToEnd(cluster: NomadCluster, volumes: Group<Left>): string {
  const [{ kind, namespace }] = volumes;
  const ids = firstFew(
    volumes.map(({ id }) => shellQuoted(id)),
    IDS_NAMED,
  );
  const run = (verb: string): string =>
    `run \`${asCredential(cluster.name, `nomad volume ${verb} -namespace ${namespace} ID`)}\` for ${ids}.`;
  // `delete` would have the plugin destroy the storage, even if it was only registered.
  if (kind === 'CSI volume') return `To drop its record and keep its storage, ${run('deregister')}`;

  // Without `-force`, Nomad keeps a volume whose node is lost.
  const runDelete = run('delete -type host -force');
  const erased = volumes.flatMap(({ erases }) => erases || []);
  if (erased.length === 0) return `To drop its record and keep its directory, ${runDelete}`;
  const heir = cluster.volumes.find(({ hostPath }) =>
    erased.some((path) => hostPath && `${hostPath}/`.startsWith(`${path}/`)),
  );
  return heir
    ? `Do not delete it: that would erase the data of the volume ${heir.name}.`
    : `To erase it with its data, ${runDelete}`;
}

/** The volumes that a manifest made and no longer declares. They hold data, so only a person deletes them. */
export async function leftVolumes(
  nomad: HttpReader,
  steward: string,
  cluster: NomadCluster,
): Promise<Change[]> {
  const all = await Promise.all([
    leftHostVolumes(nomad, steward, cluster),
    leftCsiVolumes(nomad, steward, cluster),
  ]);
  const alike = groupBy(all.flat(), ({ kind, namespace, name }) => `${kind}/${namespace}/${name}`);
  return [...alike.values()].flatMap((volumes): Change | [] => {
    const [{ kind, name }] = volumes;
    const type = kind === 'host volume' ? 'host' : 'csi';
    if (cluster.disown?.includes(`${type}-volume/${name}`)) return [];
    const left = `Steward never deletes a volume. Add \`${type}-volume/${name}\` to \`disown\` to keep it. ${howToEnd(cluster, volumes)}`;
    return { cluster: cluster.name, kind, name, action: 'delete', fields: [], left };
  });
}
