import type { HostVolume, HostVolumeSpec } from '../../clients/nomad/host-volumes.ts';
import { keepCliValues } from '../common/cli-values.ts';
import type { DesiredVolume } from './desired.ts';
import { markOf } from './ownership.ts';

/**
 * V7. A spec may have both `host_path` and `plugin_id`: `nomad volume register` takes the path and `create` takes the
 * plugin, and both store the plugin's id. To update a registered volume through that plugin would leave its data behind.
 */

/** Whether the record shows that no plugin chose the path. `mkdir` names a directory after its volume's id. */
export const isRegistered = ({ id, pluginId, hostPath }: HostVolume): boolean =>
  !pluginId || (pluginId === 'mkdir' && !hostPath?.endsWith(id));

/** For a volume that Steward did not make, with a plugin other than `mkdir`, nothing shows who chose the path. */
export const mayBeRegistered = (volume: HostVolume): boolean =>
  Boolean(volume.pluginId) && volume.pluginId !== 'mkdir' && !markOf(volume);

/** A person may register data under the name of a volume that a plugin is to make, as after its node was lost (D1). */
const isByHand = (volume: HostVolume): boolean => !markOf(volume) || markOf(volume)?.byHand === true;

/** A volume's settings, as a registration of the path that it has. */
export const onPathOf = ({ hostPath, capacity }: HostVolume, spec: HostVolumeSpec): HostVolumeSpec => ({
  ...spec,
  pluginId: undefined,
  hostPath,
  capacity,
});

export interface Adoption {
  /** What the volume is, and what it is to be. */
  readonly current: HostVolumeSpec;
  readonly wanted: HostVolumeSpec;
  readonly warnings: readonly string[];
}

function settleOrigin({ declaration, spec }: DesiredVolume, volume: HostVolume): Adoption {
  const { pluginId, hostPath } = volume;
  if (isRegistered(volume) || spec.hostPath === hostPath) {
    const staysOnPath = spec.pluginId && (pluginId ? pluginId === spec.pluginId : isByHand(volume));
    const wanted = staysOnPath ? onPathOf(volume, spec) : spec;
    return { current: onPathOf(volume, volume), wanted, warnings: [] };
  }
  if (declaration.unusedPluginId !== pluginId) return { current: volume, wanted: spec, warnings: [] };
  return {
    current: volume,
    wanted: { ...spec, pluginId, hostPath: undefined, capacity: undefined },
    warnings: [`stays at ${hostPath}: \`nomad volume create\` ignores a \`hostPath\`. Remove that to agree.`],
  };
}

/** Reads a declaration in the way that leaves an existing volume as Nomad's CLI made it. */
export function adopt(desired: DesiredVolume, volume: HostVolume): Adoption {
  const origin = settleOrigin(desired, volume);
  if (markOf(volume)) return origin;
  const { values: parameters, warnings } = keepCliValues(
    'parameters',
    origin.wanted.parameters,
    volume.parameters,
  );
  return { ...origin, wanted: { ...origin.wanted, parameters }, warnings: [...origin.warnings, ...warnings] };
}
