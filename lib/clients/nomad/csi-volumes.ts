import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { asCredential } from '../../core/wording.ts';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { answered, path, tolerate } from '../http/request.ts';
import {
  allocations,
  capabilities,
  capabilitiesToWire,
  optionalBytes,
  optionalText,
  strings,
  type Strings,
  type VolumeId,
  type VolumeSpec,
} from './volume-fields.ts';

/** There is no call to delete a CSI volume here, because Steward never does. */

/** Nomad gives a plugin two minutes. */
const PLUGIN_TIME_LIMIT = 130 * SECOND;
/** What Nomad says from before a plugin's job is placed until its controller is healthy. */
const PLUGIN_NOT_READY =
  /no CSI plugin named|no healthy controllers|plugin has no controller|failed to find clients running controller/;

type Topologies = readonly { readonly segments: Strings }[];

export interface CsiVolumeSpec extends VolumeId, VolumeSpec {
  readonly pluginId: string;
  readonly externalId?: string | undefined;
  /** Nomad shows whether there are flags, but not which. */
  readonly mountOptions: { readonly fsType?: string | undefined; readonly mountFlags: readonly string[] };
  readonly context: Strings;
  readonly topologyRequest: { readonly required: Topologies; readonly preferred: Topologies };
  readonly snapshotId?: string | undefined;
  readonly cloneId?: string | undefined;
}

export type CsiVolume = Readonly<z.output<typeof volume>>;

const topologies = listOf(
  z.object({ Segments: strings }).transform(({ Segments }) => ({ segments: Segments })),
);

const volume = z
  .object({
    ID: z.string(),
    Namespace: z.string(),
    Name: z.string(),
    PluginID: z.string(),
    ExternalID: optionalText,
    Capacity: optionalBytes,
    RequestedCapacityMin: optionalBytes,
    RequestedCapacityMax: optionalBytes,
    RequestedCapabilities: capabilities,
    MountOptions: z.object({ FSType: optionalText, MountFlags: listOf(z.string()) }).nullish(),
    Parameters: strings,
    Context: strings,
    RequestedTopologies: z.object({ Required: topologies, Preferred: topologies }).nullish(),
    SnapshotID: optionalText,
    CloneID: optionalText,
    Schedulable: z.boolean(),
    Allocations: allocations,
  })
  .transform((wire) => ({
    id: wire.ID,
    namespace: wire.Namespace,
    name: wire.Name,
    pluginId: wire.PluginID,
    externalId: wire.ExternalID,
    capacity: wire.Capacity,
    capacityMin: wire.RequestedCapacityMin,
    capacityMax: wire.RequestedCapacityMax,
    capabilities: wire.RequestedCapabilities,
    mountOptions: { fsType: wire.MountOptions?.FSType, mountFlags: wire.MountOptions?.MountFlags ?? [] },
    parameters: wire.Parameters,
    context: wire.Context,
    topologyRequest: {
      required: wire.RequestedTopologies?.Required ?? [],
      preferred: wire.RequestedTopologies?.Preferred ?? [],
    },
    snapshotId: wire.SnapshotID,
    cloneId: wire.CloneID,
    /** Whether its plugin is healthy enough for a job to claim it. */
    schedulable: wire.Schedulable,
    allocations: wire.Allocations,
  }));

const stub = z
  .object({ ID: z.string(), Namespace: z.string(), Name: z.string(), PluginID: z.string() })
  .transform((wire) => ({
    id: wire.ID,
    namespace: wire.Namespace,
    name: wire.Name,
    pluginId: wire.PluginID,
  }));

export const listCsiVolumes = (nomad: HttpReader): Promise<z.output<typeof stub>[]> =>
  nomad.get('/v1/volumes', listOf(stub), { type: 'csi', namespace: '*' });

export const readCsiVolume = (
  nomad: HttpReader,
  { id, namespace }: VolumeId,
): Promise<CsiVolume | undefined> =>
  nomad.get(path`/v1/volume/csi/${id}`, volume, { namespace }).catch(tolerate(/volume not found/));

const topologiesToWire = (all: Topologies): object[] => all.map(({ segments }) => ({ Segments: segments }));

export interface CsiVolumeWrite extends Omit<CsiVolumeSpec, 'context'> {
  /** Whether the storage exists. Otherwise the plugin creates it. */
  readonly register: boolean;
  readonly secrets: Readonly<Record<string, Sensitive>>;
  /** Nomad keeps the volume's own if this is empty. */
  readonly context: Readonly<Record<string, string | Sensitive>>;
}

/** Registers or creates a volume. Either updates one that exists. */
export function writeCsiVolume(nomad: HttpClient, spec: CsiVolumeWrite): Promise<void> {
  const { fsType, mountFlags } = spec.mountOptions;
  const { required, preferred } = spec.topologyRequest;
  const Volume = {
    ID: spec.id,
    Namespace: spec.namespace,
    Name: spec.name,
    PluginID: spec.pluginId,
    ExternalID: spec.externalId,
    RequestedCapacityMin: spec.capacityMin,
    RequestedCapacityMax: spec.capacityMax,
    RequestedCapabilities: capabilitiesToWire(spec.capabilities),
    // To Nomad an empty block differs from none, and it refuses that change to a volume in use.
    MountOptions: fsType || mountFlags.length > 0 ? { FSType: fsType, MountFlags: mountFlags } : undefined,
    RequestedTopologies:
      required.length + preferred.length > 0
        ? { Required: topologiesToWire(required), Preferred: topologiesToWire(preferred) }
        : undefined,
    Secrets: spec.secrets,
    Parameters: spec.parameters,
    Context: spec.context,
    SnapshotID: spec.snapshotId,
    CloneID: spec.cloneId,
  };
  return nomad
    .send({
      method: 'PUT',
      path: path`/v1/volume/csi/${spec.id}` + (spec.register ? '' : '/create'),
      query: { namespace: spec.namespace },
      body: { Volumes: [Volume] },
      repeatable: true,
      timeLimit: PLUGIN_TIME_LIMIT,
    })
    .catch((error: unknown) => {
      if (!answered(error, PLUGIN_NOT_READY)) throw error;
      throw new StewardError('not-ready', `The CSI plugin ${spec.pluginId} has no healthy controller`, {
        remedy: `Check its id and \`${asCredential(nomad.cluster, 'nomad plugin status', spec.pluginId)}\`. A plugin that has none needs \`externalId\` or \`register: true\`.`,
        cause: error,
      });
    });
}
