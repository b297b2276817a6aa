import type { Capability } from '../clients/nomad/volume-fields.ts';
import { shortId } from '../core/wording.ts';
import type { Plan, Step } from '../reconcile/plan.ts';
import { formatSize } from '../values/sizes.ts';

/** The fields by which an event names a volume. */
export interface VolumeIdentity {
  readonly cluster: string;
  /** The declaration's key. */
  readonly volume: string;
  readonly id?: string | undefined;
  readonly nodeId?: string | undefined;
}

export interface VolumeStep extends Step {
  readonly identity: Partial<VolumeIdentity>;
  /** It is blocked by `whenNodeLost: hold`. */
  readonly isHeld?: boolean;
}

export type VolumePlan = Plan<VolumeStep>;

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
