import type { HttpClient } from '../clients/http/client.ts';
import { tolerate } from '../clients/http/request.ts';
import {
  listHostVolumes,
  listStickyClaims,
  readHostVolume,
  type HostVolume,
  type HostVolumeStub,
  type StickyClaim,
} from '../clients/nomad/host-volumes.ts';
import { isNamespaceMissing } from '../clients/nomad/namespaces.ts';
import { listNodes } from '../clients/nomad/nodes.ts';
import { coalesce } from '../core/coalesce.ts';
import { inCluster, type Failure } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { ClusterNodes } from './nodes.ts';
import { Readiness } from './readiness.ts';

/** A cluster of the manifest, a client for it, and the reads that all its plans in one run share. */
export interface ClusterContext {
  readonly run: Run;
  readonly cluster: NomadCluster;
  readonly nomad: HttpClient;
  /** A list that is no older than the call. */
  readonly readNodes: () => Promise<ClusterNodes>;
  /** Why no volume can be made in a namespace, if none can. */
  readonly namespaceFault: (namespace: string) => Promise<string | undefined>;
  readonly readiness: Readiness;
}

export async function openCluster(
  run: Run,
  cluster: NomadCluster,
  credential: Reference | undefined,
): Promise<ClusterContext> {
  const nomad = await run.connect(cluster, credential);
  return {
    run,
    cluster,
    nomad,
    readNodes: coalesce(async () => new ClusterNodes(nomad, await listNodes(nomad))),
    namespaceFault: memoize(async (namespace) => {
      // A declared one is made before any volume is.
      const willExist = namespace === 'default' || Object.hasOwn(cluster.namespaces, namespace);
      if (willExist || !(await isNamespaceMissing(nomad, namespace))) return undefined;
      return `The namespace ${namespace} does not exist. Correct it, or declare it under \`namespaces\`.`;
    }),
    readiness: new Readiness(nomad, run),
  };
}

/** The nodes, host volumes and claims that a cluster has now, for some declarations. */
export interface VolumeInventory extends ClusterContext {
  readonly allNodes: ClusterNodes;
  /** By name, from every namespace, since a node takes a name only once. */
  readonly volumes: ReadonlyMap<string, readonly HostVolume[]>;
  /** On volumes of those names. */
  readonly claims: readonly StickyClaim[];
  /** The namespaces that could be read. Each other one has a failure. */
  readonly namespaces: ReadonlySet<string>;
  readonly failures: readonly Failure[];
  /** All that those namespaces hold, whatever the name. With `onlyName`, the names that start with it. */
  readonly listed: readonly HostVolumeStub[];
}

/** Whether a volume of some name could belong to one of these declarations. */
function nameMatcher(declarations: readonly HostVolumeDeclaration[]): (name: string) => boolean {
  const names = new Set(declarations.flatMap(({ name, onDemand }) => (onDemand ? [] : name)));
  const prefixes = declarations.flatMap(({ name, onDemand }) => (onDemand ? `${name}-` : []));
  return (name) => names.has(name) || prefixes.some((prefix) => name.startsWith(prefix));
}

/** With `onlyName`, no other volume is read. */
export async function readInventory(
  context: ClusterContext,
  declarations: readonly HostVolumeDeclaration[],
  onlyName?: string,
): Promise<VolumeInventory> {
  const { run, cluster, nomad } = context;
  // Also tells a cluster that cannot be reached from namespaces that cannot be read.
  const visible = await listHostVolumes(nomad, '*', onlyName);
  const { results, failures } = await attemptEach(
    run,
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
  const isRelevant = onlyName ? (name: string) => name === onlyName : nameMatcher(declarations);
  const others = visible.filter(({ namespace }) => !namespaces.has(namespace));
  const listed = results.flatMap(({ stubs }) => stubs);
  const volumes = await Promise.all(
    [...listed, ...others]
      .filter(({ name }) => isRelevant(name))
      .map((stub) =>
        readHostVolume(nomad, stub).catch(namespaces.has(stub.namespace) ? null : tolerate(403)),
      ),
  );

  return {
    ...context,
    // After the volumes: the node of one of them is then missing only if Nomad has forgotten it (V3).
    allNodes: await context.readNodes(),
    volumes: groupBy(
      volumes.filter((volume) => volume !== undefined),
      ({ name }) => name,
    ),
    claims: results.flatMap(({ claims }) => claims).filter(({ volumeName }) => isRelevant(volumeName)),
    namespaces,
    failures,
    listed,
  };
}
