import { StewardError } from '../core/errors.ts';
import { memoize } from '../core/memoize.ts';
import type { Existing } from '../kinds/kind.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Reader } from '../run/run.ts';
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

export const linksOf = (token: DeclaredToken): Link[] =>
  LINKS.flatMap(([kind, noun]) => {
    const names = new Set(token.spec[kind].map((written) => comparable(token, written)));
    return [...names].map((name) => ({ kind, name, grant: `${noun} ${name}` }));
  });

export const isLinkTo = (token: DeclaredToken, { grant }: Link, { kind, name }: Existing): boolean =>
  grant === `${kind.name} ${comparable(token, name)}`;

export type FindMissingLinks = (token: DeclaredToken) => Promise<Link[]>;

/** Finds what a token names and its cluster lacks (O3). It lists a cluster's policies and roles at most once each. */
export function missingLinksIn(reader: Reader): FindMissingLinks {
  const namesOf = memoize(
    async ([token, kind]: [DeclaredToken, Link['kind']]) => {
      const { cluster } = token;
      const names = await issuerOf(cluster).names(await reader.connect(cluster), kind, tenancyOf(token));
      return new Set(names.map((name) => comparable(cluster, name)));
    },
    ([token, kind]) => JSON.stringify([token.cluster.name, kind, tenancyOf(token)]),
  );

  return async (token) => {
    const missing: Link[] = [];
    for (const link of linksOf(token))
      if (!(await namesOf([token, link.kind])).has(link.name)) missing.push(link);
    return missing;
  };
}

export const missingPolicy = ({ cluster }: DeclaredToken, { grant }: Link): StewardError =>
  new StewardError('missing-policy', `${cluster.name} has no ${grant}`, {
    remedy: 'Correct its name, or declare it and run `steward apply`.',
  });

/** Whether a sync will make it. Another cluster's counts too, since regions and datacenters replicate them. */
export const isDeclared = (manifest: Manifest, token: DeclaredToken, { kind, name }: Link): boolean =>
  manifest.clusters.some(
    (cluster) =>
      cluster.type === token.type &&
      Object.keys(cluster[kind]).some((key) => comparable(cluster, key) === name),
  );
