import * as z from 'zod';
import type { HostVolume, HostVolumeSpec, VolumeConstraint } from '../../clients/nomad/host-volumes.ts';
import { parseJson } from '../../core/parse-json.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import type { ClusterContext } from '../common/step.ts';
import { matchesPoolAndId } from './nodes.ts';

/**
 * A host volume has no description or metadata, and plugins refuse parameters that they do not know. So who made it
 * is written in a constraint that every node meets. Nomad never lets an update change a constraint.
 */
const ATTRIBUTE = '${meta.nomad-steward}';

const mark = z.object({
  format: z.literal(1),
  /** The manifest's name. */
  steward: z.string(),
  /** The declaration's key. */
  volume: z.string(),
  /** The id and the time of the request that made an on-demand volume. */
  id: z.string().optional(),
  requestedAt: z.string().optional(),
  /** A person registered it on its data, so no plugin chose its path. */
  byHand: z.literal(true).optional(),
  /** The lost volume whose place it took. */
  replaces: z.object({ volumeId: z.string(), nodeId: z.string() }).optional(),
});

export type Mark = Omit<z.output<typeof mark>, 'format'>;

export const asConstraint = (made: Mark): VolumeConstraint => ({
  attribute: ATTRIBUTE,
  operator: '!=',
  value: JSON.stringify({ format: 1, ...made }),
});

export const markOf = ({ constraints }: HostVolumeSpec): Mark | undefined =>
  parseJson(mark, constraints.findLast(({ attribute }) => attribute === ATTRIBUTE)?.value);

type Owners = Pick<ClusterContext, 'steward' | 'cluster'>;

export const nameOf = ({ name }: HostVolumeDeclaration, id: string | undefined): string =>
  id === undefined ? name : `${name}-${id}`;

/** Whether a volume of this name could be the declaration's. */
export const takesName = (declaration: HostVolumeDeclaration, name: string): boolean =>
  declaration.onDemand ? name.startsWith(nameOf(declaration, '')) : name === declaration.name;

/** Whether this very declaration, of this manifest, made the volume. */
export function wasMadeBy(
  { steward }: Owners,
  declaration: HostVolumeDeclaration,
  volume: HostVolume,
): boolean {
  if (volume.namespace !== declaration.namespace || !takesName(declaration, volume.name)) return false;
  const mark = markOf(volume);
  return (
    mark?.steward === steward &&
    mark.volume === declaration.key &&
    volume.name === nameOf(declaration, mark.id)
  );
}

/** An on-demand declaration adopts nothing, since a request chose the name. */
const mayAdopt = (declaration: HostVolumeDeclaration, volume: HostVolume): boolean =>
  !declaration.onDemand &&
  declaration.name === volume.name &&
  declaration.namespace === volume.namespace &&
  matchesPoolAndId(declaration, { id: volume.nodeId, pool: volume.nodePool });

/** The declaration that a volume serves, as far as its record tells. Jobs go by its name, whoever made it. */
export const declarationOf = (owners: Owners, volume: HostVolume): HostVolumeDeclaration | undefined =>
  owners.cluster.volumes.find((one) => wasMadeBy(owners, one, volume)) ??
  owners.cluster.volumes.find((one) => mayAdopt(one, volume));

/** The same, unless another manifest made the volume. Only an owner deletes a record or a claim. */
export function ownerOf(owners: Owners, volume: HostVolume): HostVolumeDeclaration | undefined {
  const maker = markOf(volume)?.steward ?? owners.steward;
  return maker === owners.steward ? declarationOf(owners, volume) : undefined;
}

/**
 * Whether a new volume would take the place of this namesake. The manifest's name, the key, the pool and the node may
 * all have changed since it was made, so where a wrong answer loses data, only another declaration rules that out (D1).
 */
export function belongsTo(owners: Owners, volume: HostVolume, declaration: HostVolumeDeclaration): boolean {
  const served = declarationOf(owners, volume);
  if (served) return served === declaration;
  return declaration.whenNodeLost === 'hold' || declaration.nodeId !== undefined;
}
