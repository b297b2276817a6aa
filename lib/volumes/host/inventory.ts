import { tolerate } from '../../clients/http/request.ts';
import {
  listHostVolumes,
  listStickyClaims,
  readHostVolume,
  type HostVolume,
  type HostVolumeStub,
  type StickyClaim,
} from '../../clients/nomad/host-volumes.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import { groupBy } from '../../core/group-by.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { attemptEach } from '../../run/each.ts';
import type { ClusterContext } from '../common/step.ts';
import type { ClusterNodes } from './nodes.ts';
import { takesName } from './ownership.ts';
import type { Readiness } from './readiness.ts';

/** The reads that all of a cluster's plans for host volumes share. */
export interface HostContext extends ClusterContext {
  /** A list that is no older than the call. */
  readonly readNodes: () => Promise<ClusterNodes>;
  readonly waitUntilReady: Readiness;
}

/** The nodes, host volumes and claims that a cluster has now, for some declarations. */
export interface VolumeInventory extends HostContext {
  /** Those whose namespace could be read. Each other namespace has a failure. */
  readonly declarations: readonly HostVolumeDeclaration[];
  readonly failures: readonly Failure[];
  readonly allNodes: ClusterNodes;
  /** By name, from every namespace, since a node takes a name only once. */
  readonly volumes: ReadonlyMap<string, readonly HostVolume[]>;
  readonly byId: ReadonlyMap<string, HostVolume>;
  /** On volumes of those names. */
  readonly claims: readonly StickyClaim[];
  /** All that their namespaces hold, whatever the name. With `onlyName`, the names that start with it. */
  readonly listed: readonly HostVolumeStub[];
}

/** With `onlyName`, no other volume is read. */
export async function readInventory(
  context: HostContext,
  declarations = context.cluster.volumes,
  onlyName?: string,
): Promise<VolumeInventory> {
  const { reader, cluster, nomad } = context;
  // Also tells a cluster that cannot be reached from namespaces that cannot be read.
  const visible = await listHostVolumes(nomad, '*', onlyName);
  const { results, failures } = await attemptEach(
    reader,
    [...new Set(declarations.map(({ namespace }) => namespace))],
    (namespace) => inCluster(cluster, `host volumes in ${namespace}`),
    async (namespace) => ({
      namespace,
      // First, because without permission this answers 403, while the list of volumes is just empty.
      claims: await listStickyClaims(nomad, namespace),
      stubs: await listHostVolumes(nomad, namespace, onlyName),
    }),
  );

  const namespaces = new Set(results.map(({ namespace }) => namespace));
  const isRelevant = (name: string): boolean =>
    onlyName ? name === onlyName : declarations.some((one) => takesName(one, name));
  const others = visible.filter(({ namespace }) => !namespaces.has(namespace));
  const listed = results.flatMap(({ stubs }) => stubs);
  const read = await Promise.all(
    [...listed, ...others]
      .filter(({ name }) => isRelevant(name))
      .map((stub) =>
        readHostVolume(nomad, stub).catch(namespaces.has(stub.namespace) ? null : tolerate(403)),
      ),
  );
  const volumes = read.filter((volume) => volume !== undefined);

  return {
    ...context,
    declarations: declarations.filter(({ namespace }) => namespaces.has(namespace)),
    failures,
    // After the volumes: the node of one of them is then missing only if Nomad has forgotten it (V3).
    allNodes: await context.readNodes(),
    volumes: groupBy(volumes, ({ name }) => name),
    byId: new Map(volumes.map((volume) => [volume.id, volume])),
    claims: results.flatMap(({ claims }) => claims).filter(({ volumeName }) => isRelevant(volumeName)),
    listed,
  };
}
