import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import type { ErrorCode } from '../../core/error-codes.ts';
import { StewardError } from '../../core/errors.ts';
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
  type VolumeId,
  type VolumeSpec,
} from './volume-fields.ts';

/** Nomad gives a plugin a minute. */
const PLUGIN_TIME_LIMIT = 70 * SECOND;

export interface VolumeConstraint {
  readonly attribute: string;
  readonly operator: string;
  readonly value: string;
}

export interface HostVolumeSpec extends VolumeSpec {
  /** Without a plugin, the volume is a registration of `hostPath`. */
  readonly pluginId?: string | undefined;
  readonly hostPath?: string | undefined;
  readonly capacity?: number | undefined;
  /** Nomad keeps those of the first write. */
  readonly constraints: readonly VolumeConstraint[];
}

export type HostVolumeStub = Readonly<ReturnType<typeof stubOf>>;
export type HostVolume = Readonly<z.output<typeof volume>>;

/** Ties a task group with a `sticky` volume to one volume, even while it does not run. */
export type StickyClaim = z.output<typeof stickyClaim>;

const stubFields = z.object({
  ID: z.string(),
  Name: z.string(),
  Namespace: z.string(),
  NodeID: z.string(),
  NodePool: z.string(),
  State: z.string(),
});

const stubOf = (wire: z.output<typeof stubFields>) => ({
  id: wire.ID,
  name: wire.Name,
  namespace: wire.Namespace,
  nodeId: wire.NodeID,
  nodePool: wire.NodePool,
  /** `pending`, `ready` or `unavailable`. */
  state: wire.State,
});

const stub = stubFields.transform(stubOf);

const volume = stubFields
  .extend({
    PluginID: optionalText,
    HostPath: optionalText,
    CapacityBytes: optionalBytes,
    RequestedCapacityMinBytes: optionalBytes,
    RequestedCapacityMaxBytes: optionalBytes,
    RequestedCapabilities: capabilities,
    Parameters: strings,
    Constraints: listOf(z.object({ LTarget: z.string(), Operand: z.string(), RTarget: z.string() })),
    CreateTime: z.number(),
    Allocations: allocations,
  })
  .transform((wire) => ({
    ...stubOf(wire),
    pluginId: wire.PluginID,
    hostPath: wire.HostPath,
    capacity: wire.CapacityBytes,
    capacityMin: wire.RequestedCapacityMinBytes,
    capacityMax: wire.RequestedCapacityMaxBytes,
    capabilities: wire.RequestedCapabilities,
    parameters: wire.Parameters,
    constraints: wire.Constraints.map(({ LTarget, Operand, RTarget }) => ({
      attribute: LTarget,
      operator: Operand,
      value: RTarget,
    })),
    /** Milliseconds since the epoch, by the server's clock. */
    createdAt: Math.floor(wire.CreateTime / 1e6),
    allocations: wire.Allocations,
  }));

const stickyClaim = z
  .object({
    ID: z.string(),
    Namespace: z.string(),
    JobID: z.string(),
    VolumeID: z.string(),
    VolumeName: z.string(),
  })
  .transform((wire) => ({
    id: wire.ID,
    namespace: wire.Namespace,
    job: wire.JobID,
    volumeId: wire.VolumeID,
    volumeName: wire.VolumeName,
  }));

/** Nomad's refusals that have a remedy of their own. */
const REFUSALS: readonly (readonly [RegExp, code: ErrorCode, message: string, remedy: string])[] = [
  [
    /volume name already exists on this node/,
    'name-conflict',
    "The node holds a volume of this name that Nomad's servers do not list here",
    'Look for it in other namespaces. If the servers have lost its record, first declare and deploy its `nodeId` and `hostPath`, and only then reset the state of that client.',
  ],
  [
    /could not verify host path/,
    'path-missing',
    'The host path does not exist on the node',
    'Mount or create it there.',
  ],
  [
    /No path to node|from unknown node without force/,
    'node-unreachable',
    'Nomad cannot reach the node',
    'Bring it back, or purge it if it is gone for good.',
  ],
  [/in use by alloc|volume in use/, 'claimed', 'An allocation claims the volume', 'Stop its job first.'],
];

function explain(error: unknown): never {
  const [, code, message, remedy] = REFUSALS.find(([pattern]) => answered(error, pattern)) ?? [];
  throw code && message ? new StewardError(code, message, { remedy, cause: error }) : error;
}

/** Empty, with no error, for a token that may not read volumes. `prefix` is the start of a name or an id. */
export const listHostVolumes = (
  nomad: HttpReader,
  namespace: string,
  prefix?: string,
): Promise<HostVolumeStub[]> => nomad.get('/v1/volumes', listOf(stub), { type: 'host', namespace, prefix });

/** Unlike the list of volumes, this is denied to a token that may not read them. */
export const listStickyClaims = (nomad: HttpReader, namespace: string): Promise<StickyClaim[]> =>
  nomad.get('/v1/volumes/claims', listOf(stickyClaim), { namespace }).catch((error: unknown) => {
    if (!answered(error, 404)) throw error;
    throw new StewardError('unsupported', `${nomad.cluster}: host volumes need Nomad 1.10`, {
      remedy: 'Upgrade it, or remove `volumes`.',
    });
  });

export const deleteStickyClaim = (nomad: HttpClient, { id, namespace }: StickyClaim): Promise<void> =>
  nomad
    .send({ method: 'DELETE', path: path`/v1/volumes/claim/${id}`, query: { namespace } })
    .catch(tolerate(/claim does not exist/));

/** Has the scheduler look again at the job of a claim. */
export const evaluateJob = (nomad: HttpClient, { job, namespace }: StickyClaim): Promise<void> =>
  nomad
    .send({ method: 'POST', path: path`/v1/job/${job}/evaluate`, query: { namespace }, repeatable: true })
    .catch(tolerate(/job not found/));

export const readHostVolume = (
  nomad: HttpReader,
  { id, namespace }: VolumeId,
): Promise<HostVolume | undefined> =>
  nomad.get(path`/v1/volume/host/${id}`, volume, { namespace }).catch(tolerate(/volume not found/));

/** Leaves out those that have been deleted since they were listed. */
export async function readHostVolumes(
  nomad: HttpReader,
  stubs: readonly HostVolumeStub[],
): Promise<HostVolume[]> {
  const volumes = await Promise.all(stubs.map((one) => readHostVolume(nomad, one)));
  return volumes.filter((one) => one !== undefined);
}

/** Updates the volume `id` or, without one, makes a volume. A node takes a name once, so a repeat is harmless. */
export function writeHostVolume(
  nomad: HttpClient,
  spec: HostVolumeSpec,
  nodeId: string,
  id?: string,
): Promise<HostVolume> {
  const Volume = {
    ID: id,
    Name: spec.name,
    Namespace: spec.namespace,
    NodeID: nodeId,
    PluginID: spec.pluginId,
    HostPath: spec.hostPath,
    CapacityBytes: spec.capacity,
    RequestedCapacityMinBytes: spec.capacityMin,
    RequestedCapacityMaxBytes: spec.capacityMax,
    RequestedCapabilities: capabilitiesToWire(spec.capabilities),
    Parameters: spec.parameters,
    Constraints: spec.constraints.map(({ attribute, operator, value }) => ({
      LTarget: attribute,
      Operand: operator,
      RTarget: value,
    })),
  };
  return nomad
    .send({
      method: 'PUT',
      path: spec.pluginId ? '/v1/volume/host/create' : '/v1/volume/host/register',
      query: { namespace: spec.namespace },
      body: { Volume },
      repeatable: true,
      timeLimit: PLUGIN_TIME_LIMIT,
      reply: z.object({ Volume: volume }).transform((reply) => reply.Volume),
    })
    .catch(explain);
}

/** Erases the data of a created volume. With `force`, the record goes even if the node cannot be reached. */
export function deleteHostVolume(
  nomad: HttpClient,
  { id, namespace }: HostVolumeStub,
  { force }: { force: boolean },
): Promise<void> {
  return nomad
    .send({
      method: 'DELETE',
      path: path`/v1/volume/host/${id}`,
      query: { namespace, force },
      timeLimit: PLUGIN_TIME_LIMIT,
    })
    .catch(tolerate(/no such volume/))
    .catch(explain);
}
