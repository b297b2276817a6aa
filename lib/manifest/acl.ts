import type * as z from 'zod';
import type { BindingRule } from '../kinds/binding-rule.ts';
import * as consul from '../kinds/consul/index.ts';
import type { Kind, NamedKind } from '../kinds/kind.ts';
import * as nomad from '../kinds/nomad/index.ts';
import { inSecretsManager, referencesIn, type SecretSource } from '../values/references.ts';
import type { Cluster } from './cluster.ts';

/** Each product's kinds, by their keys in the manifest. */
const KINDS: Record<Cluster['type'], Record<string, z.ZodType & { kind: NamedKind }>> = { consul, nomad };

/** What a cluster declares under one kind's key. */
export interface Section {
  readonly key: string;
  readonly schema: z.ZodType;
  readonly kind: NamedKind;
  readonly declarations: Readonly<Record<string, { readonly bindingRules?: readonly BindingRule[] }>>;
}

/** The length of the longest chain of links from a kind, or from its binding rules. */
function depthOf({ links, rules }: Kind & Pick<NamedKind, 'rules'>): number {
  return Math.max(0, ...[...links, ...(rules?.links ?? [])].map(({ to }) => 1 + depthOf(to.kind)));
}

/** One for every kind, each after those that it may refer to. */
export function sectionsOf(cluster: Cluster, kinds = KINDS[cluster.type]): Section[] {
  return Object.entries(kinds)
    .map(([key, schema]): Section => ({
      key,
      schema,
      kind: schema.kind,
      declarations: Reflect.get(cluster, key),
    }))
    .toSorted((a, b) => depthOf(a.kind) - depthOf(b.kind));
}

const declarationsOf = (cluster: Cluster): object[] =>
  sectionsOf(cluster).flatMap(({ declarations }) => Object.values(declarations));

/** Whether a sync has anything to do with a cluster. With `prune`, declaring nothing is a declaration too. */
export const hasAcl = (cluster: Cluster): boolean =>
  cluster.prune === true || declarationsOf(cluster).length > 0;

/** What a cluster's ACL objects read from Secrets Manager. */
export const aclSecrets = (cluster: Cluster): SecretSource[] =>
  declarationsOf(cluster)
    .flatMap(referencesIn)
    .map(({ reference }) => reference)
    .filter(inSecretsManager);

/** What is valid in a cluster's ACL objects, and seldom meant. Who may log in comes first. */
export const aclWarnings = (cluster: Cluster): string[] =>
  sectionsOf(cluster)
    .toReversed()
    .flatMap(({ kind, declarations }) =>
      Object.entries(declarations).flatMap(([name, declaration]) =>
        (kind.warnings?.(declaration, name) ?? []).map(
          (text) => `${cluster.name}: ${kind.name} ${name} ${text}`,
        ),
      ),
    );
