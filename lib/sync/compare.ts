import { revealAsJson } from '../core/sensitive.ts';
import type { Kind } from '../kinds/kind.ts';
import { REDACTED } from '../kinds/secrets.ts';
import { UnknownSetting } from '../kinds/unknown-settings.ts';
import { maskedChange } from '../reconcile/hidden-values.ts';
import { differences, type FieldChange } from '../reconcile/plan.ts';

const revealed = (spec: object): unknown => JSON.parse(revealAsJson(spec).json);

const secretFieldsOf = (spec: object): string[] =>
  differences({}, spec).flatMap(({ field, after }) => (revealAsJson(after).secrets.length > 0 ? field : []));

/** The settings in a spec that the manifest has no key for, by field. */
export const unknownSettingsOf = (spec: object | undefined): Map<string, UnknownSetting> =>
  new Map(
    differences({}, spec).flatMap(({ field, after }) =>
      after instanceof UnknownSetting ? [[field, after] as const] : [],
    ),
  );

/**
 * The fields in which two specs differ. Where either side is a secret, the old value is masked too (S1). A secret
 * that the cluster hides counts as different, unless the caller knows that `secretsMatch`.
 */
export function compare(
  kind: Pick<Kind, 'comparable' | 'hidesFields'>,
  before?: object,
  after?: object,
  secretsMatch = false,
): FieldChange[] {
  const comparable = (spec?: object): object =>
    (spec && kind.comparable?.(spec, after, before)) ?? spec ?? {};
  const [was, is] = [comparable(before), comparable(after)];
  const [wasSecret, isSecret] = [new Set(secretFieldsOf(was)), new Set(secretFieldsOf(is))];
  return differences(revealed(was), revealed(is)).flatMap((difference) => {
    const { field, before: old, after: next } = difference;
    if (!wasSecret.has(field) && !isSecret.has(field)) return [difference];
    if (secretsMatch && kind.hidesFields && old === REDACTED && next) return [];
    const masked = maskedChange(field, Boolean(old), Boolean(next));
    return [isSecret.has(field) ? masked : { ...masked, after: next }];
  });
}
