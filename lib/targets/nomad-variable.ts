import * as z from 'zod';
import { readVariable, writeVariable } from '../clients/nomad/variables.ts';
import { matching, text } from '../values/text.ts';
import { defineTarget, type TargetScope } from './target.ts';

/** The cluster that holds a variable: the one it names, else the token's own, else the only Nomad cluster. */
function clusterOf(named: string | undefined, { tokenCluster, clusters }: TargetScope): string | undefined {
  const nomads = clusters.filter(({ type }) => type === 'nomad').map(({ name }) => name);
  if (!named && nomads.length === 1) return nomads[0];
  return nomads.find((name) => name === (named ?? tokenCluster));
}

/** One item of a Nomad variable. Its other items stay. */
export const nomadVariable = defineTarget({
  schema: z.strictObject({
    cluster: text.optional(),
    namespace: text.default('default'),
    path: matching(
      /^(?!nomad(?!\/(jobs(\/|$)|job-templates\/.))(\/|$))[\w~-]+(\/[\w~-]+)*$/,
      'letters, digits, - _ and ~ between slashes, and under nomad/ start with nomad/jobs',
    ).max(128),
    item: text.default('token'),
  }),

  locate({ cluster: named, item, ...at }, scope) {
    const cluster = clusterOf(named, scope);
    if (!cluster) return { key: 'cluster', refusal: 'must name a Nomad cluster of this manifest.' };
    return {
      place: { name: `${at.path} in ${cluster}/${at.namespace}`, part: `item ${item}` },
      clusters: [cluster],
      awsAccess: [],
      async read(clients) {
        const nomad = await clients.connect(cluster);
        const { items, index } = await readVariable(nomad, at);
        return {
          isCurrent: (token) => Object.hasOwn(items, item) && items[item]?.reveal() === token.reveal(),
          write: (token) => writeVariable(nomad, at, { items: { ...items, [item]: token }, index }),
        };
      },
    };
  },
});
