import type { Manifest, NomadCluster } from '../manifest/cluster.ts';
import type { NodeSettings } from '../manifest/nodes.ts';
import { selectClusters } from '../manifest/selection.ts';

export type ClusterWithNodes = NomadCluster & { readonly nodes: NodeSettings };

/** The named cluster, or all of them, as far as they have `nodes`. */
export const clustersWithNodes = (manifest: Manifest, name?: string): ClusterWithNodes[] =>
  selectClusters(manifest, name).filter(
    (cluster): cluster is ClusterWithNodes => cluster.type === 'nomad' && cluster.nodes !== undefined,
  );
