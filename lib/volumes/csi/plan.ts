import { tolerate } from '../../clients/http/request.ts';
import {
  listCsiVolumes,
  readCsiVolume,
  writeCsiVolume,
  type CsiVolume,
  type CsiVolumeSpec,
  type CsiVolumeWrite,
} from '../../clients/nomad/csi-volumes.ts';
import { isEmpty } from '../../core/empty.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { inCluster } from '../../core/failure.ts';
import { poll, retry } from '../../core/retry.ts';
import { asCredential } from '../../core/wording.ts';
import { isCreatedByPlugin, type CsiVolumeDeclaration } from '../../manifest/volumes.ts';
import { maskedChange } from '../../reconcile/hidden-values.ts';
import { differences, planEach, type FieldChange } from '../../reconcile/plan.ts';
import {
  claimedBy,
  qualified,
  READY_TIMEOUT,
  showCapabilities,
  showSize,
  stepIn,
  tooLarge,
  type ClusterContext,
  type VolumePlan,
  type Writer,
} from '../common/step.ts';
import { wantedCsiVolume } from './adoption.ts';
import { readHiddenFields, type HiddenFields } from './hidden.ts';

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
  fields: readonly FieldChange[],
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
  const unknownSecrets =
    'It may have secrets that Nomad does not show, and an update would erase them. Declare its `secrets`, or `secrets: {}` if it has none.';
  const oversized = tooLarge(volume.capacity, declaration.capacityMax);
  return oversized ?? (hidden.hasUnknownSecrets ? unknownSecrets : undefined);
}

/** Why a plugin would answer with the storage of a volume that exists, if it would. */
async function sharedStorage({ nomad }: ClusterContext, declaration: CsiVolumeDeclaration) {
  if (!isCreatedByPlugin(declaration)) return undefined;
  const { id, namespace, name, pluginId } = declaration;
  const listed = (await listCsiVolumes(nomad).catch(tolerate(403))) ?? [];
  const namesake = listed.find(
    (one) => one.name === name && one.pluginId === pluginId && (one.id !== id || one.namespace !== namespace),
  );
  return (
    namesake &&
    `The volume ${qualified(namesake.namespace, namesake.id)} has the same name and plugin, so both would be one disk. Set another \`name\` or, to share the disk, give its \`externalId\`.`
  );
}

/** A CSI volume is ready once a job could claim it (V5). */
async function announceOnceReady({ run, nomad }: Writer, declaration: CsiVolumeDeclaration): Promise<void> {
  const { key, id, name, namespace, pluginId } = declaration;
  if (!(await poll(run, READY_TIMEOUT, async () => (await readCsiVolume(nomad, declaration))?.schedulable))) {
    throw new StewardError('not-ready', 'The volume is not schedulable', {
      remedy: `Check the health of its plugin: \`${asCredential(nomad.cluster, 'nomad plugin status', pluginId)}\`.`,
    });
  }
  const detail = { cluster: nomad.cluster, volume: key, name, namespace, volumeId: id };
  run.publish({ type: 'Volume Ready', detail });
}

/** A volume that `isRequested` is announced even if it needs no change. */
export async function planCsiVolume(
  context: ClusterContext,
  declaration: CsiVolumeDeclaration,
  { isRequested = false } = {},
): Promise<VolumePlan> {
  const volume = await readCsiVolume(context.nomad, declaration);
  const hidden = await readHiddenFields(context, declaration, volume);
  const { wanted, ...adoption } = wantedCsiVolume(declaration, hidden, volume);
  const name = qualified(declaration.namespace, declaration.id);
  const warnings = adoption.warnings.map((text) => `${context.cluster.name}: ${KIND} ${name} ${text}`);
  const edits = editsOf(volume, wanted, hidden);
  const waits = volume && !volume.schedulable ? [{ field: 'schedulable', before: false, after: true }] : [];
  const fields = [...edits, ...waits];
  if (fields.length === 0 && !isRequested) return { warnings };

  async function write(writer: Writer): Promise<void> {
    if (edits.length > 0) {
      // Nomad refuses a name for a volume that was registered without one.
      const named = { ...wanted, name: volume?.name ?? wanted.name };
      // Its plugin may still be starting, as in the deployment that brings it.
      const isStarting = (error: unknown): boolean => hasCode(error, 'not-ready');
      await retry(writer.run, READY_TIMEOUT, () => writeCsiVolume(writer.nomad, named), isStarting);
      await hidden.remember(writer);
    }
    await announceOnceReady(writer, declaration);
  }
  const blocked = volume
    ? whyBlocked(declaration, volume, edits, hidden)
    : ((await context.namespaceFault(declaration.namespace)) ?? (await sharedStorage(context, declaration)));
  const step = stepIn(
    context,
    { kind: KIND, name, action: volume ? 'update' : 'create', fields, blocked },
    write,
  );
  return {
    steps: [{ ...step, identity: { volume: declaration.key }, isUnlisted: fields.length === 0 }],
    warnings,
  };
}

export const planCsiVolumes = (context: ClusterContext): Promise<VolumePlan> =>
  planEach(
    context.reader,
    context.cluster.csiVolumes,
    ({ namespace, id }) => inCluster(context.cluster, `${KIND} ${qualified(namespace, id)}`),
    (declaration) => planCsiVolume(context, declaration),
  );
