import type { HttpClient, HttpReader } from '../../clients/http/client.ts';
import type { Capability } from '../../clients/nomad/volume-fields.ts';
import { SECOND } from '../../core/clock.ts';
import { shortId } from '../../core/wording.ts';
import type { NomadCluster } from '../../manifest/cluster.ts';
import type { Change, Plan, Step } from '../../reconcile/plan.ts';
import type { Reader, Run } from '../../run/run.ts';
import type { Reference } from '../../values/references.ts';
import { formatSize } from '../../values/sizes.ts';

/** A node reports a new volume within some ten seconds, and a CSI plugin takes some twenty to start. */
export const READY_TIMEOUT = 60 * SECOND;

/** One cluster, as the plans of one run read it. */
export interface ClusterContext {
  readonly reader: Reader;
  /** The manifest's name. */
  readonly steward: string;
  readonly cluster: NomadCluster;
  readonly credential: Reference | undefined;
  readonly nomad: HttpReader;
  /** Why no volume can be made in a namespace, if none can. */
  readonly namespaceFault: (namespace: string) => Promise<string | undefined>;
}

export interface VolumeStep extends Step {
  /** How `Volume Failed` names its volume. */
  readonly identity?: Partial<Record<'volume' | 'id' | 'nodeId', string>>;
  /** It is blocked by `whenNodeLost: hold`. */
  readonly isHeld?: boolean;
  /** The qualified name of the volume whose sticky claim it deletes. */
  readonly unclaims?: string;
  /** It only answers a request and changes no volume, so the reply does not list it. */
  readonly isUnlisted?: boolean;
}

export type VolumePlan = Partial<Plan<VolumeStep>>;

export interface Writer {
  readonly run: Run;
  readonly nomad: HttpClient;
}

export type Write = (writer: Writer) => void | Promise<void>;

/** A step that is blocked needs no `write`. */
export const stepIn = (
  { cluster, credential }: ClusterContext,
  change: Omit<Change, 'cluster' | 'fields'> & Partial<Change>,
  write?: Write,
): VolumeStep => ({
  change: { cluster: cluster.name, ...change, fields: change.fields ?? [] },
  needs: [],
  write: async (run) => write?.({ run, nomad: await run.connect(cluster, credential) }),
});

export const qualified = (namespace: string, name: string): string =>
  namespace === 'default' ? name : `${namespace}/${name}`;

/** Exact, so that two sizes read the same only if they are the same number of bytes. */
export const showSize = (bytes: number | undefined): string | undefined =>
  bytes ? formatSize(bytes) : undefined;

export const showCapabilities = (all: readonly Capability[]): string[] =>
  all.map(({ accessMode, attachmentMode }) => `${accessMode} ${attachmentMode}`).toSorted();

/** Why a volume cannot shrink to `capacityMax`, if it cannot. */
export const tooLarge = (capacity = 0, capacityMax = 0): string | undefined =>
  capacityMax > 0 && capacityMax < capacity
    ? `It already holds ${formatSize(capacity)}, and Nomad does not shrink a volume. Raise \`capacityMax\`.`
    : undefined;

export const claimedBy = (allocations: readonly string[]): string =>
  `It is claimed by the allocation ${allocations.map(shortId).join(', ')}.`;
