import type { HttpReader } from '../clients/http/client.ts';
import { tolerate } from '../clients/http/request.ts';
import { listCsiVolumes } from '../clients/nomad/csi-volumes.ts';
import { listHostVolumes, readHostVolumes } from '../clients/nomad/host-volumes.ts';
import { listRecords, readRecord } from '../clients/nomad/records.ts';
import { groupBy } from '../core/group-by.ts';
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
    markOf(volume)?.steward === steward ? { ...volume, kind: 'host volume' } : [],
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
    const [{ kind, namespace, name }] = volumes;
    const type = kind === 'host volume' ? 'host' : 'csi';
    if (cluster.disown?.includes(`${type}-volume/${name}`)) return [];
    const command = asCredential(
      cluster.name,
      `nomad volume delete -type ${type} -namespace ${namespace} ID`,
    );
    const ids = firstFew(
      volumes.map(({ id }) => shellQuoted(id)),
      IDS_NAMED,
    );
    const left = `Steward never deletes a volume. Run \`${command}\` for ${ids}, or add \`${type}-volume/${name}\` to \`disown\` to keep it.`;
    return { cluster: cluster.name, kind, name, action: 'delete', fields: [], left };
  });
}
