import type * as z from 'zod';
import type { NamedGrants } from '../access/marks.ts';
import { isEmpty } from '../core/empty.ts';
import { refuse } from '../values/text.ts';
import type { Cluster, Manifest } from './cluster.ts';

/** Every call for a cluster goes to its one namespace and partition, so what it declares must be there. */
export function checkConsulPlaces({ clusters }: Manifest, context: z.RefinementCtx): void {
  for (const cluster of clusters.filter((one) => one.type === 'consul')) {
    const fault = (message: string, ...path: string[]): void =>
      refuse(context, message, 'clusters', cluster.name, ...path);
    for (const [name, entry] of Object.entries(cluster.configEntries)) {
      for (const place of ['namespace', 'partition'] as const) {
        if (isEmpty(entry[place]) || entry[place] === (cluster[place] ?? 'default')) continue;
        const remedy = `Declare the entry under a cluster that has this \`${place}\`.`;
        fault(`is not that of its cluster. ${remedy}`, 'configEntries', name, place);
      }
    }
    if ((cluster.namespace ?? 'default') !== 'default' && !isEmpty(cluster.namespaces))
      fault(
        'are for a cluster with no `namespace`, whose policies and roles they can name. Move them there.',
        'namespaces',
      );
  }
}

/** A namespace's tokens gain by a change to its default policies and roles, which none of them names. */
export const holdersOfDefaults = (cluster: Cluster | undefined): NamedGrants[] =>
  Object.entries(cluster?.type === 'consul' ? cluster.namespaces : {}).map(([name, spec]) => ({
    name: `every token of the namespace ${name}`,
    grants: { policies: spec.policyDefaults, roles: spec.roleDefaults },
  }));
