import type { HostVolume, HostVolumeSpec } from '../clients/nomad/host-volumes.ts';
import { ID_PLACEHOLDER, type HostVolumeDeclaration } from '../manifest/volumes.ts';
import { asConstraint, markOf } from './mark.ts';
import type { About } from './step.ts';
import type { Site } from './survey.ts';

/** A volume that should exist, on as many nodes as its declaration counts. */
export interface Wanted {
  readonly declaration: HostVolumeDeclaration;
  readonly spec: HostVolumeSpec;
  readonly about: About;
}

/** All that a request chooses about an on-demand volume, besides its node (V4). */
export interface Demand {
  readonly id: string;
  readonly capacity?: number | undefined;
  readonly requestedAt?: string | undefined;
}

export const nameOf = ({ name }: HostVolumeDeclaration, id: string | undefined): string =>
  id === undefined ? name : `${name}-${id}`;

export function wantedOf(
  { run, cluster }: Site,
  declaration: HostVolumeDeclaration,
  demand?: Demand,
): Wanted {
  const { key: volume, hostPath, capacityMin = 0, capacityMax = 0, constraints } = declaration;
  const { id, capacity = 0, requestedAt } = demand ?? {};
  const spec = {
    ...declaration,
    name: nameOf(declaration, id),
    hostPath: id === undefined ? hostPath : hostPath?.replaceAll(ID_PLACEHOLDER, () => id),
    capacityMin: Math.max(capacityMin, capacity),
    capacityMax: Math.max(capacityMax, capacity),
    constraints: [...constraints, asConstraint({ steward: run.manifest.name, volume, id, requestedAt })],
  };
  return { declaration, spec, about: { cluster: cluster.name, volume, id } };
}

/** Whether this very declaration, of this manifest, made the volume. */
export function madeFor({ run }: Site, { spec, about }: Wanted, volume: HostVolume): boolean {
  const mark = markOf(volume);
  return (
    mark?.steward === run.manifest.name &&
    mark.volume === about.volume &&
    mark.id === about.id &&
    volume.name === spec.name &&
    volume.namespace === spec.namespace
  );
}

/** The size to keep an on-demand volume at. It never shrinks, so the order of requests does not matter. */
export const largest = (volumes: readonly HostVolume[], requested = 0): number =>
  volumes.reduce((most, { capacityMin = 0 }) => Math.max(most, capacityMin), requested);
