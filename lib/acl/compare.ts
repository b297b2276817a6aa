import { digest } from '../core/digest.ts';
import { StewardError } from '../core/errors.ts';
import { MASKED, revealAsJson } from '../core/sensitive.ts';
import { faultIn, mapReferences, REDACTED, referencesIn } from '../kinds/acl-references.ts';
import type { Spec } from '../kinds/acl-store.ts';
import { differences, type Change } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';
import type { Kind } from './kinds.ts';

export interface Resolved {
  readonly spec: Spec;
  /** A digest of the versions of what was read. */
  readonly secrets: string;
}

/** Reads and checks what a declaration refers to. */
export async function resolve({ references }: Run, declaration: Spec, salt: string): Promise<Resolved> {
  const read = await Promise.all(
    referencesIn(declaration).map(async ({ key, reference }) => {
      const { value } = await references.resolve(reference);
      const fault = faultIn(key, value.reveal());
      if (fault) throw new StewardError('unusable-secret', `What \`${key}\` refers to ${fault}`);
      return { reference, value, version: await references.versionOf(reference, salt) };
    }),
  );
  const values = new Map(read.map(({ reference, value }) => [reference, value]));
  return {
    spec: mapReferences(declaration, (reference) => values.get(reference)),
    secrets: digest(read.map(({ version }) => version)),
  };
}

const revealed = (spec: Spec): unknown => JSON.parse(revealAsJson(spec).json);

const secretFieldsOf = (spec: Spec): string[] =>
  differences({}, spec).flatMap(({ field, after }) => (revealAsJson(after).secrets.length > 0 ? field : []));

/**
 * The fields in which two specs differ, with both sides masked where either is a secret (S1). A secret that the
 * cluster hides differs unless it `isKnown` to be the declared one.
 */
export function compare(kind: Kind, before?: Spec, after?: Spec, isKnown = false): Change['fields'] {
  const [was = {}, is = {}] = [before, after].map((spec) => spec && (kind.comparable?.(spec) ?? spec));
  const secret = new Set([was, is].flatMap(secretFieldsOf));
  return differences(revealed(was), revealed(is)).flatMap((difference) => {
    const { field, before: old, after: next } = difference;
    if (!secret.has(field)) return [difference];
    if (isKnown && old === REDACTED && next) return [];
    return [{ field, before: old ? MASKED : undefined, after: next ? MASKED : undefined }];
  });
}
