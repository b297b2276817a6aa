import { nomad } from '../access/policies/nomad.ts';
import { textOf } from '../access/policies/rule.ts';
import type { Existing } from '../kinds/kind.ts';
import { namespaces } from '../kinds/nomad/namespace.ts';
import { nearest } from '../values/spelling.ts';
import type { Cluster } from './cluster.ts';

/** Each namespace that a policy names exactly, and that is not among `known`. Nomad takes such a policy in silence. */
function strayNamespaces(
  cluster: Cluster,
  known: readonly string[],
): { said: string; meant: string | undefined }[] {
  if (cluster.type !== 'nomad') return [];
  const names = new Set([...known, 'default', ...Object.keys(cluster.namespaces)]);
  return Object.entries(cluster.policies).flatMap(([policy, { rules, jobAcl }]) => {
    const blocks = typeof rules === 'string' ? nomad.parse(rules).rules : [];
    const named = blocks
      .filter(({ type, pattern }) => type === 'namespace' && pattern.length === 1)
      .map(textOf);
    const strays = [...new Set([...named, jobAcl?.namespace ?? 'default'])].filter(
      (name) => !names.has(name),
    );
    return strays.slice(0, 10).map((name) => ({
      said: `${cluster.name}: policy ${policy} names the namespace "${name}"`,
      meant: nearest(name, [...names]),
    }));
  });
}

/** `existing` is what the cluster has. */
export const missingNamespaceWarnings = (cluster: Cluster, existing: Iterable<Existing>): string[] =>
  strayNamespaces(
    cluster,
    [...existing].flatMap(({ kind, name }) => (kind === namespaces.kind ? name : [])),
  ).map(
    ({ said, meant }) =>
      `${said}, which is neither declared nor in the cluster.${meant ? ` Did you mean "${meant}"?` : ''}`,
  );

/** Offline, an undeclared namespace may exist all the same. So only one that is spelt like a declared one is named. */
export const misspeltNamespaceWarnings = (cluster: Cluster): string[] =>
  strayNamespaces(cluster, []).flatMap(({ said, meant }) =>
    meant ? `${said}, which is not declared. Did you mean "${meant}"?` : [],
  );
