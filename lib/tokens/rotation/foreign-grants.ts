import { StewardError } from '../../core/errors.ts';
import { memoize } from '../../core/memoize.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import type { Reader } from '../../run/run.ts';
import { readNamesakes } from '../../sync/access-objects.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import { logInAsStored } from '../issuers.ts';
import { isDeclared, isLinkTo, linksOf } from '../links.ts';
import type { FindRefusal } from '../ownership.ts';

/**
 * Refuses to give a token someone else's policy or role in place of the declared one of that name (R3). What a token
 * holds already is passed on, so a routine rotation never waits for a sync. It reads a cluster's objects at most once.
 */
export function foreignGrantFinder(): FindRefusal {
  const namesakesIn = memoize(
    ([reader, cluster]: [Reader, Cluster]) => readNamesakes(reader, cluster),
    ([, cluster]) => cluster.name,
  );

  return async (reader, { token, value }) => {
    const declared = linksOf(token).filter((link) => isDeclared(reader.manifest, token, link));
    if (declared.length === 0) return undefined;
    const stored = value && parseStoredToken(value);
    const current = stored && (await logInAsStored(reader, token.cluster, stored));
    const gained = declared.filter(({ grant }) => !current?.grants.includes(grant));
    if (gained.length === 0) return undefined;

    const namesakes = await namesakesIn([reader, token.cluster]);
    const foreign = gained.find((link) => namesakes.some((object) => isLinkTo(token, link, object)));
    if (!foreign) return undefined;
    const message = `${token.id} would get the ${foreign.grant}, which is someone else's and not as declared`;
    return new StewardError('blocked', message, { remedy: 'Mend that first: `steward plan` says how.' });
  };
}
