import type { HostVolume } from '../../clients/nomad/host-volumes.ts';
import { withoutEmpty } from '../../core/empty.ts';
import { asCredential, shellQuoted } from '../../core/wording.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { showSize, type ClusterContext } from '../common/step.ts';
import { asConstraint, nameOf } from './ownership.ts';

/** The commands by which a person says where a volume's data is, or gives it up (D1). */

export const deleteCommand = ({ cluster }: ClusterContext, { id, namespace }: HostVolume): string =>
  asCredential(cluster.name, `nomad volume delete -type host -force -namespace ${namespace}`, id);

/**
 * The spec has the declared settings, since a job may claim the volume at once and Nomad updates none in use. An
 * on-demand declaration adopts nothing, so the spec for one of its ids has the mark.
 */
export function registerCommand(
  steward: string,
  declaration: HostVolumeDeclaration,
  id: string | undefined,
  nomad = 'nomad',
): string {
  const { key, namespace, capacity, capacityMin, capacityMax, capabilities, parameters } = declaration;
  const spec = withoutEmpty({
    type: 'host',
    name: nameOf(declaration, id),
    namespace,
    node_id: 'NODE_ID',
    host_path: 'PATH',
    capacity: showSize(capacity),
    capacity_min: showSize(capacityMin),
    capacity_max: showSize(capacityMax),
    capability: capabilities.map((one) => ({
      access_mode: one.accessMode,
      attachment_mode: one.attachmentMode,
    })),
    parameters,
    constraint: id === undefined ? [] : [asConstraint({ steward, volume: key, id, byHand: true })],
  });
  return `printf %s ${shellQuoted(JSON.stringify(spec))} | ${nomad} volume register -`;
}
