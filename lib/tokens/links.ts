import type { Tenancy } from '../clients/issuer.ts';
import { memoize } from '../core/memoize.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { issuerOf, tenancyOf } from './issuers.ts';

const LINKS = [
  ['policies', 'policy'],
  ['roles', 'role'],
] as const;

/** A policy or role that a token names. */
export interface Link {
  readonly kind: 'policies' | 'roles';
  readonly name: string;
  /** As in `IssuedToken.grants`. */
  readonly grant: string;
}

/** Consul matches names in any case. */
const comparable = ({ type }: Pick<Cluster, 'type'>, name: string): string =>
  type === 'consul' ? name.toLowerCase() : name;

export type FindMissingLinks = (token: DeclaredToken) => Promise<Link[]>;

/** Finds what a token names and its cluster lacks (O3). It lists policies and roles at most once each. */
export function missingLinksIn(run: Run, cluster: Cluster): FindMissingLinks {
  const namesOf = memoize(async ([kind, tenancy]: [Link['kind'], Tenancy]) => {
    const names = await (await issuerOf(run, cluster)).names(kind, tenancy);
    return new Set(names.map((name) => comparable(cluster, name)));
  }, JSON.stringify);

  return async (token) => {
    const missing: Link[] = [];
    for (const [kind, noun] of LINKS) {
      for (const name of new Set(token.spec[kind].map((written) => comparable(cluster, written))))
        if (!(await namesOf([kind, tenancyOf(token)])).has(name))
          missing.push({ kind, name, grant: `${noun} ${name}` });
    }
    return missing;
  };
}

/** Whether a sync will make it. Another cluster's counts too, since regions and datacenters replicate them. */
export const isDeclared = ({ manifest }: Run, token: DeclaredToken, { kind, name }: Link): boolean =>
  manifest.clusters.some(
    (cluster) =>
      cluster.type === token.type &&
      Object.keys(cluster[kind]).some((key) => comparable(cluster, key) === name),
  );
