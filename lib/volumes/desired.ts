import type { HostVolume, HostVolumeSpec } from '../clients/nomad/host-volumes.ts';
import { ID_PLACEHOLDER, type HostVolumeDeclaration } from '../manifest/volumes.ts';
import type { ClusterContext } from './inventory.ts';
import { asConstraint, markOf, type Mark } from './mark.ts';
import type { VolumeIdentity } from './step.ts';

/** A volume that should exist, on as many nodes as its declaration counts. */
export interface DesiredVolume {
  readonly declaration: HostVolumeDeclaration;
  readonly spec: HostVolumeSpec;
  readonly identity: VolumeIdentity;
  readonly mark: Mark;
}

/** All that a request chooses about an on-demand volume, besides its node (V4). */
export interface RequestChoices {
  readonly id: string;
  readonly capacity?: number | undefined;
  readonly requestedAt?: string | undefined;
}

export const nameOf = ({ name }: HostVolumeDeclaration, id: string | undefined): string =>
  id === undefined ? name : `${name}-${id}`;

export function desiredVolume(
  { run, cluster }: ClusterContext,
  declaration: HostVolumeDeclaration,
  choices?: RequestChoices,
): DesiredVolume {
  const { key: volume, hostPath, capacityMin = 0, capacityMax = 0 } = declaration;
  const { id, capacity = 0, requestedAt } = choices ?? {};
  const mark = { steward: run.manifest.name, volume, id, requestedAt };
  const spec = {
    ...declaration,
    name: nameOf(declaration, id),
    hostPath: id === undefined ? hostPath : hostPath?.replaceAll(ID_PLACEHOLDER, () => id),
    capacityMin: Math.max(capacityMin, capacity),
    capacityMax: Math.max(capacityMax, capacity),
    // Not the declared ones: Nomad 2.0.1 would refuse every update once the node had stopped meeting them.
    constraints: [asConstraint(mark)],
  };
  return { declaration, spec, identity: { cluster: cluster.name, volume, id }, mark };
}

/** The same volume, marked as the successor of one whose node is lost (V8). */
export function inPlaceOf(desired: DesiredVolume, lost: HostVolume): DesiredVolume {
  const mark = { ...desired.mark, replaces: { volumeId: lost.id, nodeId: lost.nodeId } };
  return { ...desired, mark, spec: { ...desired.spec, constraints: [asConstraint(mark)] } };
}

/** Whether this very declaration, of this manifest, made the volume. */
export function wasCreatedFor(
  { run }: ClusterContext,
  { spec, identity }: DesiredVolume,
  volume: HostVolume,
): boolean {
  const mark = markOf(volume);
  return (
    mark?.steward === run.manifest.name &&
    mark.volume === identity.volume &&
    mark.id === identity.id &&
    volume.name === spec.name &&
    volume.namespace === spec.namespace
  );
}

/** The size to keep an on-demand volume at. It never shrinks, so the order of requests does not matter. */
export const largestCapacity = (volumes: readonly HostVolume[], requested = 0): number =>
  volumes.reduce((most, { capacityMin = 0 }) => Math.max(most, capacityMin), requested);
