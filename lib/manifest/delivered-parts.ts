import type * as z from 'zod';
import type { Kind } from '../kinds/kind.ts';
import type { Place } from '../targets/target.ts';
import { refuse } from '../values/text.ts';
import { sectionsOf } from './acl.ts';
import type { Cluster, Manifest } from './cluster.ts';
import { declaredTokens } from './declared-tokens.ts';
import { locate } from './deliveries.ts';

/** The id of the token that is delivered to a part of an object, such as an item of a variable. */
export type DeliveryFinder = (kind: Kind, spec: object, part: string) => string | undefined;

const keyOf = ({ name, part }: Place): string => JSON.stringify([name, part]);

/** Every cluster asks, and a manifest may have a thousand. */
const deliveredIn = new WeakMap<Manifest, ReadonlyMap<string, string>>();

function tokensByPlace(manifest: Manifest): Map<string, string> {
  const tokens = new Map<string, string>();
  for (const token of declaredTokens(manifest)) {
    for (const found of token.spec.deliver.map((declared) => locate(manifest, token, declared)))
      if ('place' in found) tokens.set(keyOf(found.place), token.id);
  }
  return tokens;
}

export function deliveryFinder(manifest: Manifest, cluster: Cluster): DeliveryFinder {
  const tokens = deliveredIn.get(manifest) ?? tokensByPlace(manifest);
  deliveredIn.set(manifest, tokens);
  return ({ shared }, spec, part) => shared && tokens.get(keyOf(shared.placeOf(cluster.name, spec, part)));
}

/** Why a spec may not be written, if one of its parts is a token's. The two would overwrite each other for ever. */
export function deliveryConflict(find: DeliveryFinder, kind: Kind, spec: object): string | undefined {
  for (const part of kind.shared?.partsOf(spec) ?? []) {
    const token = find(kind, spec, part);
    if (token) return `has the item "${part}", to which the token ${token} is delivered. Give each its own.`;
  }
  return undefined;
}

/** The parts that come from a secret are not known yet, and are checked when it is read. */
export function checkDeliveredParts(manifest: Manifest, context: z.RefinementCtx): void {
  for (const cluster of manifest.clusters) {
    const find = deliveryFinder(manifest, cluster);
    for (const { key, kind, declarations } of sectionsOf(cluster)) {
      for (const [name, spec] of Object.entries(declarations)) {
        const conflict = deliveryConflict(find, kind, spec);
        if (conflict) refuse(context, conflict, 'clusters', cluster.name, key, name);
      }
    }
  }
}
