import {
  readCsiVolume,
  writeCsiVolume,
  type CsiVolume,
  type CsiVolumeSpec,
  type CsiVolumeWrite,
} from '../clients/nomad/csi-volumes.ts';
import { isEmpty } from '../core/empty.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { inCluster } from '../core/failure.ts';
import { retry } from '../core/retry.ts';
import type { CsiVolumeDeclaration } from '../manifest/volumes.ts';
import { maskedChange } from '../reconcile/hidden-values.ts';
import { differences, mergePlans, type Change, type FieldChange } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import { wantedCsiVolume } from './csi-adoption.ts';
import { readHiddenFields, type HiddenFields } from './csi-hidden.ts';
import type { ClusterContext } from './inventory.ts';
import { READY_TIMEOUT } from './readiness.ts';
import { claimedBy, qualified, showCapabilities, showSize, tooLarge, type VolumePlan } from './step.ts';

const KIND = 'CSI volume';
const IMMUTABLE = /^(name|pluginId|externalId|snapshotId|cloneId|parameters|topologyRequest)(\.|$)/;

/** A field that a plugin fills in, or that Nomad cannot clear, is compared only if it is declared. */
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
    ...(!isEmpty(declared.parameters) && { parameters: spec.parameters }),
    ...(!isEmpty(declared.context) && { context: spec.context }),
    topologyRequest: spec.topologyRequest,
  };
}

/** The fields to change, with those values of the context masked that come from secrets (S1). */
function editsOf(volume: CsiVolume | undefined, wanted: CsiVolumeWrite, hidden: HiddenFields): FieldChange[] {
  const revealed = Object.entries(wanted.context).map(
    ([key, value]) => [key, typeof value === 'string' ? value : value.reveal()] as const,
  );
  const spec = { ...wanted, context: Object.fromEntries(revealed) };
  const masked = new Set(hidden.maskedKeys.map((key) => `context.${key}`));
  const shown = differences(volume && comparable(volume, spec), comparable(spec, spec)).map((edit) =>
    masked.has(edit.field)
      ? maskedChange(edit.field, edit.before !== undefined, edit.after !== undefined)
      : edit,
  );
  return [...shown, ...hidden.fields];
}

function whyBlocked(
  declaration: CsiVolumeDeclaration,
  volume: CsiVolume,
  fields: Change['fields'],
  hidden: HiddenFields,
): string | undefined {
  if (fields.length === 0) return undefined;
  const fixed = fields.find(({ field }) => IMMUTABLE.test(field));
  if (fixed) return `A CSI volume's \`${fixed.field}\` cannot change. Put it back, or declare another id.`;
  if (hidden.hasUnknownFlags)
    return 'It has mount flags that Nomad does not show, and an update would clear them. Declare its `mountFlags`.';
  const remounts = hidden.changesFlags || fields.some(({ field }) => field === 'mountOptions.fsType');
  if (remounts && volume.allocations.length > 0)
    return `${claimedBy(volume.allocations)} Stop its job to change its mount options.`;
  return tooLarge(volume.capacity, declaration.capacityMax);
}

function announceReady(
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
): Promise<VolumePlan> {
  const { run, cluster, nomad } = context;
  const volume = await readCsiVolume(nomad, declaration);
  const hidden = await readHiddenFields(context, declaration, volume);
  const { wanted, ...adoption } = wantedCsiVolume(declaration, hidden, volume);
  const name = qualified(declaration.namespace, declaration.id);
  const warnings = adoption.warnings.map((text) => `${cluster.name}: ${KIND} ${name} ${text}`);
  const edits = editsOf(volume, wanted, hidden);
  const waits = volume && !volume.schedulable ? [{ field: 'schedulable', before: false, after: true }] : [];
  if (edits.length + waits.length === 0) return mergePlans([{ warnings }]);

  const change: Change = {
    cluster: cluster.name,
    kind: KIND,
    name,
    action: volume ? 'update' : 'create',
    fields: [...edits, ...waits],
    blocked: volume
      ? whyBlocked(declaration, volume, edits, hidden)
      : await context.namespaceFault(declaration.namespace),
  };
  async function write(): Promise<void> {
    if (edits.length > 0) {
      // Nomad refuses a name for a volume that was registered without one.
      const named = { ...wanted, name: volume?.name ?? wanted.name };
      // A plugin takes some twenty seconds to start, as in the deployment that brings it.
      await retry(
        run,
        READY_TIMEOUT,
        () => writeCsiVolume(nomad, named),
        (error) => hasCode(error, 'not-ready'),
      );
      await hidden.remember();
    }
    await retry(run, READY_TIMEOUT, () => checkSchedulable(context, declaration));
    announceReady(context, declaration);
  }
  const identity = { cluster: cluster.name, volume: declaration.key };
  return mergePlans([{ steps: [{ identity, change, needs: [], write }], warnings }]);
}

export async function planCsiVolumes(context: ClusterContext): Promise<VolumePlan> {
  const { results, failures } = await attemptEach(
    context.run,
    context.cluster.csiVolumes,
    ({ namespace, id }) => inCluster(context.cluster, `${KIND} ${qualified(namespace, id)}`),
    (declaration) => planCsiVolume(context, declaration),
  );
  return mergePlans([...results, { failures }]);
}

export async function planCsiRequest(
  context: ClusterContext,
  declaration: CsiVolumeDeclaration,
): Promise<VolumePlan> {
  const plan = await planCsiVolume(context, declaration);
  if (plan.steps.length === 0) announceReady(context, declaration);
  return plan;
}
