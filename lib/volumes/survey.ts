import type { HttpClient } from '../clients/http/client.ts';
import { tolerate } from '../clients/http/request.ts';
import {
  listHostVolumes,
  listStickyClaims,
  readHostVolume,
  type HostVolume,
  type StickyClaim,
} from '../clients/nomad/host-volumes.ts';
import { listNodes } from '../clients/nomad/nodes.ts';
import { inCluster, type Failure } from '../core/failure.ts';
import { groupBy } from '../core/group-by.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import type { HostVolumeDeclaration } from '../manifest/volumes.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { Fleet } from './fleet.ts';
import { Readiness } from './readiness.ts';

/** A cluster, and the means to act on it. */
export interface Site {
  readonly run: Run;
  readonly cluster: NomadCluster;
  readonly nomad: HttpClient;
}

/** What a cluster holds of some declarations. */
export interface Survey extends Site {
  readonly fleet: Fleet;
  /** By name, from every namespace, since a node takes a name only once. */
  readonly volumes: ReadonlyMap<string, readonly HostVolume[]>;
  readonly claims: readonly StickyClaim[];
  /** The namespaces that could be read, and what became of the others. */
  readonly namespaces: ReadonlySet<string>;
  readonly failures: readonly Failure[];
  readonly readiness: Readiness;
}

/** Whether a volume of some name could belong to one of these declarations. */
export function concerning(declarations: readonly HostVolumeDeclaration[]): (name: string) => boolean {
  const names = new Set(declarations.flatMap(({ name, onDemand }) => (onDemand ? [] : name)));
  const prefixes = declarations.flatMap(({ name, onDemand }) => (onDemand ? `${name}-` : []));
  return (name) => names.has(name) || prefixes.some((prefix) => name.startsWith(prefix));
}

/** With `onlyName`, no other volume is read. */
export async function takeSurvey(
  site: Site,
  declarations: readonly HostVolumeDeclaration[],
  onlyName?: string,
): Promise<Survey> {
  const { run, cluster, nomad } = site;
  // Also tells a cluster that cannot be reached from namespaces that cannot be read.
  const visible = await listHostVolumes(nomad, '*', onlyName);
  const { results, failures } = await attemptEach(
    run,
    [...new Set(declarations.map(({ namespace }) => namespace))],
    (namespace) => inCluster(cluster, `host volumes in ${namespace}`),
    async (namespace) => ({
      namespace,
      // First, because its denial is all that tells an empty list of volumes from a forbidden one.
      claims: await listStickyClaims(nomad, namespace),
      stubs: await listHostVolumes(nomad, namespace, onlyName),
    }),
  );

  const namespaces = new Set(results.map(({ namespace }) => namespace));
  const isWanted = onlyName ? (name: string) => name === onlyName : concerning(declarations);
  const others = visible.filter(({ namespace }) => !namespaces.has(namespace));
  const volumes = await Promise.all(
    [...results.flatMap(({ stubs }) => stubs), ...others]
      .filter(({ name }) => isWanted(name))
      .map((stub) =>
        readHostVolume(nomad, stub).catch(namespaces.has(stub.namespace) ? null : tolerate(403)),
      ),
  );

  return {
    ...site,
    // After the volumes: the node of one of them is then missing only if Nomad has forgotten it (V3).
    fleet: new Fleet(nomad, await listNodes(nomad)),
    volumes: groupBy(
      volumes.filter((volume) => volume !== undefined),
      ({ name }) => name,
    ),
    claims: results.flatMap(({ claims }) => claims),
    namespaces,
    failures,
    readiness: new Readiness(nomad, run),
  };
}
