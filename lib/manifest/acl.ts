import type * as z from 'zod';
import type { BindingRule } from '../kinds/binding-rule.ts';
import * as consul from '../kinds/consul/index.ts';
import { addressOf, type Kind, type NamedKind } from '../kinds/kind.ts';
import * as nomad from '../kinds/nomad/index.ts';
import { inAws, referencesIn, type AwsSource } from '../values/references.ts';
import { refuse } from '../values/text.ts';
import type { Cluster, Manifest } from './cluster.ts';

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
export function sectionsOf(cluster: Cluster): Section[] {
  return Object.entries(KINDS[cluster.type])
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

/** Whether a sync must be able to read a cluster. With `prune`, declaring nothing is a declaration too. */
export const hasAcl = (cluster: Cluster): boolean =>
  cluster.prune === true || declarationsOf(cluster).length > 0;

/** Whether `adopt` or `disown` names an object. */
export const isListed = (list: readonly string[] | undefined, kind: Kind, name: string): boolean =>
  list?.some((entry) => (kind.namesHaveCase ? entry : entry.toLowerCase()) === addressOf(kind, name)) ??
  false;

export function checkDisowned({ clusters }: Manifest, context: z.RefinementCtx): void {
  for (const cluster of clusters.filter(({ disown }) => disown)) {
    const declared = sectionsOf(cluster).flatMap(({ kind, declarations }) =>
      Object.keys(declarations)
        .filter((name) => isListed(cluster.disown, kind, name))
        .map((name) => addressOf(kind, name)),
    );
    for (const address of declared)
      refuse(
        context,
        `names ${address}, which is still declared. Remove one of the two.`,
        'clusters',
        cluster.name,
        'disown',
      );
  }
}

/** What a cluster's ACL objects read from AWS. */
export const aclSecrets = (cluster: Cluster): AwsSource[] =>
  declarationsOf(cluster)
    .flatMap(referencesIn)
    .map(({ reference }) => reference)
    .filter(inAws);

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
