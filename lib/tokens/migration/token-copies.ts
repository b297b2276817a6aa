import pMap from 'p-map';
import { MAX_CONNECTIONS } from '../../clients/http/connection.ts';
import { listRecords } from '../../clients/nomad/records.ts';
import { readVariable, variablePath } from '../../clients/nomad/variables.ts';
import { messageOf } from '../../core/errors.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import type { Run } from '../../run/run.ts';
import { writtenFields } from '../../values/json-fields.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import { tokenShapesIn } from '../../values/token-shape.ts';

/** A place that holds something shaped like a token. */
export interface Copy {
  /** In words. */
  readonly place: string;
  /** The entry of `deliver` that writes there. None can, if the token is only a part of the text. */
  readonly delivery: object | undefined;
}

export interface Copies {
  of(token: Sensitive): readonly Copy[];
  /** Every secret that was searched. */
  readonly secretNames: ReadonlySet<string>;
}

type Found = Copy & { readonly token: string };

const foundIn = (text: string, place: string, delivery: object | undefined): Found[] =>
  [...new Set(tokenShapesIn(text))].map((token) => ({
    token: token.toLowerCase(),
    place,
    delivery: token === text ? delivery : undefined,
  }));

async function searchSecret({ secrets, log, signal }: Run, name: string): Promise<Found[]> {
  const found = await secrets.read(name).catch((error: unknown) => {
    // The run has ended, and has its own error to show.
    if (signal.aborted) throw error;
    log.warn(`The secret ${name} was not searched, and may hold a token. ${messageOf(error)}`);
  });
  // A secret in Steward's format is a token's own, not a copy.
  if (!found || parseStoredToken(found.value)) return [];
  const fields = !found.isBinary && writtenFields(found.value);
  if (!fields) {
    const delivery = found.isBinary ? undefined : { secretsManager: { name } };
    return foundIn(found.value.reveal().trim(), `the secret ${name}`, delivery);
  }
  return [...groupBy(fields, ([field]) => field)].flatMap(([field, copies]) => {
    // A delivery refuses a key that is there twice.
    const isRepeated = copies.length > 1;
    return foundIn(
      copies.map(([, text]) => text?.reveal()).join('\n'),
      `${isRepeated ? 'the repeated ' : ''}field ${field} of the secret ${name}`,
      field && !isRepeated ? { secretsManager: { name, field } } : undefined,
    );
  });
}

async function searchVariables(run: Run, cluster: Cluster): Promise<Found[]> {
  const nomad = await run.connect(cluster);
  const paths = await listRecords(nomad, { namespace: '*', path: '' });
  const found = await pMap(
    paths,
    async (at) =>
      Object.entries((await readVariable(nomad, at)).items).flatMap(([item, value]) => {
        const delivery = { nomadVariable: { cluster: cluster.name, ...at, item } };
        // Nomad takes some paths that a manifest does not, such as one that ends in a slash.
        const isDeclarable = variablePath.safeParse(at.path).success;
        const place = `item ${item} of ${at.path} in ${cluster.name}/${at.namespace}`;
        return foundIn(value.reveal(), place, isDeclarable ? delivery : undefined);
      }),
    { concurrency: MAX_CONNECTIONS },
  );
  return found.flat();
}

/** Reads the secrets under a prefix, and every Nomad's variables. Values are compared here, and sent nowhere. */
export async function findCopies(run: Run, prefix: string | undefined): Promise<Copies> {
  const names = prefix === undefined ? [] : (await run.secrets.list(prefix)).toSorted();
  if (prefix !== undefined && names.length === 0)
    run.log.warn(`No secret's name starts with "${prefix}". Check it, and the AWS account and region.`);
  const [inSecrets, inVariables] = await Promise.all([
    pMap(names, (name) => searchSecret(run, name), { concurrency: MAX_CONNECTIONS }),
    Promise.all(
      run.manifest.clusters.filter(({ type }) => type === 'nomad').map((one) => searchVariables(run, one)),
    ),
  ]);
  const byToken = groupBy([...inSecrets, ...inVariables].flat(), ({ token }) => token);
  return { of: (token) => byToken.get(token.reveal().toLowerCase()) ?? [], secretNames: new Set(names) };
}
