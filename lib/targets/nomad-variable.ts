import * as z from 'zod';
import type { HttpClient } from '../clients/http/client.ts';
import { path, tolerate } from '../clients/http/request.ts';
import {
  itemPlace,
  readVariable,
  variablePath,
  writeItems,
  type VariablePath,
} from '../clients/nomad/variables.ts';
import { StewardError } from '../core/errors.ts';
import { text } from '../values/text.ts';
import { defineTarget, type TargetScope } from './target.ts';

/** The cluster that holds a variable: the one it names, else the token's own, else the only Nomad cluster. */
function clusterOf(named: string | undefined, { tokenCluster, clusters }: TargetScope): string | undefined {
  const nomads = clusters.filter(({ type }) => type === 'nomad').map(({ name }) => name);
  if (!named && nomads.length === 1) return nomads[0];
  return nomads.find((name) => name === (named ?? tokenCluster));
}

/** Nomad stores a variable in a namespace that does not exist, where no job can read it. */
async function requireNamespace(nomad: HttpClient, { namespace }: VariablePath): Promise<void> {
  if (namespace === 'default') return;
  if (await nomad.get(path`/v1/namespace/${namespace}`, z.object({})).catch(tolerate(404))) return;
  throw new StewardError('rejected', `${nomad.cluster} has no namespace named "${namespace}"`, {
    remedy: 'Correct its name, or declare it and run `steward apply`.',
  });
}

export const nomadVariable = defineTarget({
  schema: z
    .strictObject({
      cluster: text
        .optional()
        .describe(
          "The Nomad cluster that has the variable. By default the token's own, or else the only Nomad cluster.",
        ),
      namespace: text.default('default').describe("The variable's namespace."),
      path: variablePath.describe("The variable's path."),
      item: text.default('token').describe('The item that gets the token.'),
    })
    .describe('One item of a Nomad variable. Its other items stay.'),

  describe({ cluster, namespace, path: at, item }) {
    const name = namespace === 'default' ? at : `${at}@${namespace}`;
    return `item ${item} of the variable ${name}${cluster ? ` in ${cluster}` : ''}`;
  },

  locate({ cluster: named, item, ...at }, scope) {
    const cluster = clusterOf(named, scope);
    if (!cluster) return { key: 'cluster', refusal: 'must name a Nomad cluster of this manifest.' };
    return {
      place: itemPlace(cluster, at, item),
      clusters: [cluster],
      awsAccess: [],
      async read(reader) {
        const variable = await readVariable(await reader.connect(cluster), at);
        return {
          value: new Map(Object.entries(variable.items)).get(item),
          changedAt: variable.changedAt ?? 0,
          async write(writer, token) {
            const nomad = await writer.connect(cluster);
            await requireNamespace(nomad, at);
            await writeItems(nomad, at, variable, { [item]: token });
          },
        };
      },
    };
  },
});
