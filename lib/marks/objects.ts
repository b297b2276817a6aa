// Marks the changes to a cluster's objects that let someone do more (X2).

import { nameIn, type Estate } from '../access/estate.ts';
import { marksBetween, type Mark, type NamedGrants } from '../access/marks.ts';
import { messageOf } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { shortId } from '../core/wording.ts';
import { CLAIM_FIELDS } from '../kinds/collection.ts';
import { keyOf, type Existing, type Kind } from '../kinds/kind.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { holdersOfDefaults } from '../manifest/consul-places.ts';
import { holdersOfAccess } from '../manifest/declared-access.ts';
import type { Change, FieldChange } from '../reconcile/plan.ts';
import type { Reader } from '../run/run.ts';
import { identifier, readHoldings } from '../tokens/holdings.ts';
import { ORIGINS, revised, withSecrets, type Revision } from './estates.ts';

/** A planned change to one object. Its fields are marked in place, since other steps refer to it. */
export interface ObjectStep {
  readonly kind: Kind;
  readonly name: string;
  readonly current: Existing | undefined;
  readonly spec?: object | undefined;
  readonly change: Change;
  readonly isCosmetic?: boolean | undefined;
}

interface Observed {
  readonly cluster: Cluster;
  readonly objects: ReadonlyMap<string, Existing>;
  readonly declared: ReadonlyMap<string, { readonly spec: object }>;
}

export function mark(field: FieldChange, sentences: readonly string[]): void {
  field.widens = true;
  field.gains = [...new Set([...(field.gains ?? []), ...sentences])];
}

/** The fields that say who holds what. A kind may show one under another name, as Consul's roles have `grants`. */
const GRANTING = /^(rules|datacenters|jobAcl|policies|grants|selector|bind)/;

function markStep({ change }: ObjectStep, name: string, sentences: readonly string[]): void {
  const { fields } = change;
  const found =
    fields.find(({ field }) => field.startsWith(name)) ?? fields.find(({ field }) => GRANTING.test(field));
  // Of an object that it deletes, a plan knows only what the list shows.
  const field = found ?? { field: name };
  if (!found) fields.push(field);
  mark(field, sentences);
}

const declarationOf = ({ declared }: Observed, { kind, name }: ObjectStep): object | undefined =>
  declared.get(keyOf(kind, name))?.spec;

/** A diff has a reference as text, which is no policy. */
const withRulesAsDeclared = (spec: { rules?: unknown }, declared: { rules?: unknown } = spec): object =>
  spec.rules instanceof Sensitive ? spec : { ...spec, rules: declared.rules };

function revisionsOf(observed: Observed, steps: readonly ObjectStep[]): (Revision & { step: ObjectStep })[] {
  return steps.flatMap((step, index) => {
    const { name, current, spec, change, isCosmetic } = step;
    const kind = ORIGINS.get(step.kind.name);
    if (!kind || isCosmetic || change.left || (!spec && change.action !== 'delete')) return [];
    const id = kind === 'binding' ? (current?.id ?? `new ${index}`) : nameIn(observed.cluster.type, name);
    return { kind, id, step, spec: spec && withRulesAsDeclared(spec, declarationOf(observed, step)) };
  });
}

/** Whose an object is changes nothing that it allows. */
const isOfClaim = ({ field }: FieldChange): boolean => Object.values(CLAIM_FIELDS).includes(field);

/** The marks that a kind's own settings decide, such as an auth method's issuer. */
function markSettings(observed: Observed, steps: readonly ObjectStep[]): void {
  for (const step of steps) {
    const { isGuard } = step.kind;
    const isEnding = step.change.action === 'delete' && (isGuard === true || isGuard?.(step.name));
    const spec = step.spec ?? (isEnding ? step.current?.spec : undefined);
    if (!spec) continue;
    for (const field of step.change.fields.filter((one) => !isOfClaim(one))) {
      const gain = step.kind.widens?.(field, !step.current, declarationOf(observed, step) ?? spec);
      if (gain) mark(field, [gain]);
    }
  }
}

/** `before` is the cluster as the steps find it, and `tokens` are those that it has. */
export function markObjects(
  observed: Observed,
  steps: readonly ObjectStep[],
  before: Estate,
  tokens: readonly NamedGrants[],
): void {
  markSettings(observed, steps);
  const revisions = revisionsOf(observed, steps);
  const byObject = new Map(revisions.map(({ kind, id, step }) => [`${kind} ${id}`, step]));
  const stepOf = ({ kind, id }: Mark['origin']): ObjectStep | undefined => byObject.get(`${kind} ${id}`);
  const change = {
    before,
    after: revised(before, revisions),
    isRevised: (origin: Mark['origin']) => Boolean(stepOf(origin)),
  };
  for (const { origin, sentences } of marksBetween(change, tokens)) {
    const step = stepOf(origin);
    if (step) markStep(step, origin.field, sentences);
  }
}

async function readHolders(reader: Reader, { cluster, objects }: Observed): Promise<[Estate, NamedGrants[]]> {
  const { estate, list } = await readHoldings(reader, cluster);
  const identify = identifier(reader.manifest);
  const tokens = await list((token) => {
    if (token.isBuiltIn) return undefined;
    const { name, declared } = identify(token);
    const known = declared?.cluster.name === cluster.name ? declared.key : undefined;
    const other = `${shortId(token.accessor)}${name ? ` (${name.slice(0, 40)})` : ''}`;
    return { name: `token ${known ?? other}`, grants: token.held, isDeclared: Boolean(known) };
  });
  const declaredFirst = tokens.toSorted((a, b) => Number(b.isDeclared) - Number(a.isDeclared));
  return [
    withSecrets(estate, objects.values()),
    [...holdersOfAccess(cluster), ...holdersOfDefaults(cluster), ...declaredFirst],
  ];
}

/** It reads the cluster's policies and tokens only if a step changes who holds what. A failure to do so stops no change. */
export async function markPlan(
  reader: Reader,
  observed: Observed,
  steps: readonly ObjectStep[],
): Promise<void> {
  const revisions = revisionsOf(observed, steps);
  if (revisions.length === 0) return markSettings(observed, steps);
  const holders = await readHolders(reader, observed).catch(messageOf);
  if (typeof holders !== 'string') return markObjects(observed, steps, ...holders);
  markSettings(observed, steps);
  for (const { step } of revisions)
    markStep(step, 'rules', [`Steward cannot judge it, since it cannot read who holds what. ${holders}`]);
}
