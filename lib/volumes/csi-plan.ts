import {
  readCsiVolume,
  writeCsiVolume,
  type CsiVolume,
  type CsiVolumeSpec,
} from '../clients/nomad/csi-volumes.ts';
import { StewardError } from '../core/errors.ts';
import { inCluster } from '../core/failure.ts';
import { retry } from '../core/retry.ts';
import type { CsiVolumeDeclaration } from '../manifest/volumes.ts';
import { differences, mergePlans, type Change } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import { readHiddenFields, type HiddenFields } from './csi-hidden.ts';
import type { ClusterContext } from './inventory.ts';
import { READY_TIMEOUT } from './readiness.ts';
import {
  claimedBy,
  qualified,
  showCapabilities,
  showSize,
  tooLarge,
  type VolumePlan,
  type VolumeStep,
} from './step.ts';

const KIND = 'CSI volume';
const IMMUTABLE = /^(name|pluginId|externalId|snapshotId|cloneId|parameters|topologyRequest)(\.|$)/;

const isGiven = (values: object): boolean => Object.keys(values).length > 0;

/** Only what `declared` gives is compared of the fields that a plugin fills in, or that Nomad cannot clear. */
function comparable(spec: CsiVolumeSpec, declared: CsiVolumeSpec): object {
  const isSized = Boolean(declared.capacityMin || declared.capacityMax);
  return {
    name: spec.name || spec.id,
    pluginId: spec.pluginId,
    externalId: declared.externalId && spec.externalId,
    snapshotId: declared.snapshotId && spec.snapshotId,
    cloneId: declared.cloneId && spec.cloneId,
    ...(isSized && { capacityMin: showSize(spec.capacityMin), capacityMax: showSize(spec.capacityMax) }),
    capabilities: showCapabilities(spec.capabilities),
    mountOptions: { fsType: spec.mountOptions.fsType },
    ...(isGiven(declared.parameters) && { parameters: spec.parameters }),
    ...(isGiven(declared.context) && { context: spec.context }),
    topologyRequest: spec.topologyRequest,
  };
}

function whyBlocked(
  declaration: CsiVolumeDeclaration,
  volume: CsiVolume,
  fields: Change['fields'],
  hidden: HiddenFields,
): string | undefined {
  const fixed = fields.find(({ field }) => IMMUTABLE.test(field));
  if (fixed) return `A CSI volume's \`${fixed.field}\` cannot change. Put it back, or declare another id.`;
  if (hidden.hasUnknownFlags)
    return 'It has mount flags that Nomad does not show, and an update would clear them. Declare its `mountFlags`.';
  const remounts = hidden.changesFlags || fields.some(({ field }) => field === 'mountOptions.fsType');
  if (remounts && volume.allocations.length > 0)
    return `${claimedBy(volume.allocations)} Stop its job to change its mount options.`;
  return tooLarge(volume.capacity, declaration.capacityMax);
}

function publishEvent(
  { run, cluster }: ClusterContext,
  { key, id, name, namespace }: CsiVolumeDeclaration,
): void {
  const detail = { cluster: cluster.name, volume: key, name, namespace, volumeId: id };
  run.publish({ type: 'Volume Ready', detail });
}

/** V5: a CSI volume is ready once a job could claim it. */
async function checkSchedulable({ nomad }: ClusterContext, declaration: CsiVolumeDeclaration): Promise<void> {
  if ((await readCsiVolume(nomad, declaration))?.schedulable) return;
  throw new StewardError('not-ready', 'The volume is not schedulable', {
    remedy: `Check the health of its plugin: \`nomad plugin status ${declaration.pluginId}\`.`,
    retry: 'now',
  });
}

async function planCsiVolume(
  context: ClusterContext,
  declaration: CsiVolumeDeclaration,
): Promise<VolumeStep[]> {
  const { run, cluster, nomad } = context;
  const volume = await readCsiVolume(nomad, declaration);
  const hidden = await readHiddenFields(context, declaration, volume);
  const edits = [
    ...differences(volume && comparable(volume, declaration), comparable(declaration, declaration)),
    ...hidden.fields,
  ];
  const waits = volume && !volume.schedulable ? [{ field: 'schedulable', before: false, after: true }] : [];
  if (edits.length + waits.length === 0) return [];

  const change: Change = {
    cluster: cluster.name,
    kind: KIND,
    name: qualified(declaration.namespace, declaration.id),
    action: volume ? 'update' : 'create',
    fields: [...edits, ...waits],
    blocked: volume && edits.length > 0 ? whyBlocked(declaration, volume, edits, hidden) : undefined,
  };
  async function write(): Promise<void> {
    if (edits.length > 0) {
      // Nomad refuses a name for a volume that was registered without one.
      await writeCsiVolume(nomad, { ...declaration, name: volume?.name ?? declaration.name }, hidden.secrets);
      await hidden.remember();
    }
    await retry(run, READY_TIMEOUT, () => checkSchedulable(context, declaration));
    publishEvent(context, declaration);
  }
  return [{ identity: { cluster: cluster.name, volume: declaration.key }, change, needs: [], write }];
}

export async function planCsiVolumes(context: ClusterContext): Promise<VolumePlan> {
  const { results, failures } = await attemptEach(
    context.run,
    context.cluster.csiVolumes,
    ({ namespace, id }) => inCluster(context.cluster, `${KIND} ${qualified(namespace, id)}`),
    (declaration) => planCsiVolume(context, declaration),
  );
  return mergePlans([{ steps: results.flat(), failures }]);
}

export async function planCsiRequest(
  context: ClusterContext,
  declaration: CsiVolumeDeclaration,
): Promise<VolumePlan> {
  const steps = await planCsiVolume(context, declaration);
  if (steps.length === 0) publishEvent(context, declaration);
  return mergePlans([{ steps }]);
}
