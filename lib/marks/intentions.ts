// Marks the changes to intentions that let a service call another (X2), and tells of those that cut one off.

import {
  ANY,
  callersIn,
  describeCaller,
  gains,
  reachOf,
  sourceFor,
  type Caller,
  type Intentions,
} from '../access/intentions.ts';
import { allowsCallsByDefault } from '../clients/consul/estate.ts';
import { configEntries, findEntry } from '../kinds/consul/config-entry.ts';
import type { Entry } from '../kinds/consul/entry-form.ts';
import { INTENTIONS, isIntentions, sourcesOf, WILDCARD_INTENTIONS } from '../kinds/consul/entry-sources.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { mark, type ObjectStep } from './objects.ts';

/** What decides where a service's own entry does not, as far as it is known. */
interface Fallback {
  readonly wildcard?: Entry | undefined;
  readonly allowsByDefault?: boolean | undefined;
}

const changesIntentions = ({ kind, name, spec, change, isCosmetic }: ObjectStep): boolean =>
  kind === configEntries.kind &&
  isIntentions(name) &&
  !isCosmetic &&
  !change.left &&
  (spec !== undefined || change.action === 'delete');

const UNLESS_DENIED = ', if the default is to allow';

function sentenceOf(
  [before, after]: readonly [Intentions, Intentions],
  caller: Caller,
  target: string,
  defaults: readonly boolean[],
): string | undefined {
  const byDefault = defaults.find((one) => gains(before, after, caller, one));
  if (byDefault === undefined) return undefined;
  const who = describeCaller(caller);
  const condition = byDefault && defaults.length > 1 ? UNLESS_DENIED : '';
  if (reachOf(after, caller, byDefault) === 'all') return `${who} may call ${target}${condition}`;
  if (reachOf(before, caller, byDefault) === 'none')
    return `${who} may make some requests to ${target}${condition}`;
  return `Steward cannot judge which other requests ${who} may then make to ${target}`;
}

/** Marks the steps, and returns a warning for each that ends a caller's traffic. */
export function markIntentions(cluster: Cluster, steps: readonly ObjectStep[], fallback: Fallback): string[] {
  if (cluster.type !== 'consul') return [];
  const sourcesIn = (entry: object | undefined): Intentions['own'] =>
    sourcesOf(entry && { ...entry }, cluster);
  const changing = steps.filter(changesIntentions);
  const ofWildcard = changing.find(({ name }) => name === WILDCARD_INTENTIONS);
  const oldWildcard = sourcesIn(ofWildcard ? ofWildcard.current?.spec : fallback.wildcard);
  const newWildcard = ofWildcard ? sourcesIn(ofWildcard.spec) : oldWildcard;
  const defaults = fallback.allowsByDefault === undefined ? [false, true] : [fallback.allowsByDefault];

  return changing.flatMap(({ name, current, spec, change }) => {
    const service = name.slice(INTENTIONS.length);
    const target = service === ANY ? 'any service whose own intentions do not cover it' : service;
    const before = { own: sourcesIn(current?.spec), wildcard: oldWildcard };
    const after = { own: sourcesIn(spec), wildcard: newWildcard };
    // What the entry does not cover, before or after, is the doing of the entry `*`.
    const callers = callersIn(before, after).filter((one) => sourceFor([...before.own, ...after.own], one));

    const sentences = callers.flatMap((one) => sentenceOf([before, after], one, target, defaults) ?? []);
    const field = change.fields.find((one) => one.field === 'sources');
    if (field && sentences.length > 0) mark(field, sentences);

    return callers.flatMap((caller) => {
      const isCutOff = (byDefault: boolean): boolean =>
        reachOf(before, caller, byDefault) !== 'none' && reachOf(after, caller, byDefault) === 'none';
      const verb = defaults.every(isCutOff) ? 'will' : 'may';
      return defaults.some(isCutOff)
        ? `${describeCaller(caller)} ${verb} no longer be able to call ${target}.`
        : [];
    });
  });
}

/** It reads the cluster only if intentions change. What cannot be read may be anything, and stops no change. */
export async function markPlannedIntentions(
  reader: Reader,
  cluster: Cluster,
  steps: readonly ObjectStep[],
): Promise<string[]> {
  if (!steps.some(changesIntentions)) return [];
  const client = await reader.connect(cluster);
  const fallback = await Promise.all([
    findEntry(client, WILDCARD_INTENTIONS),
    allowsCallsByDefault(client),
  ]).then(
    ([wildcard, allowsByDefault]): Fallback => ({ wildcard: wildcard?.spec, allowsByDefault }),
    (): Fallback => ({}),
  );
  return markIntentions(cluster, steps, fallback);
}
