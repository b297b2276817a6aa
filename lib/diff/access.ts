// What changes in an entry of `access`, with a mark on whatever lets more people in, or lets them do more (X2).

import type { Estate } from '../access/estate.ts';
import { marksOfToken } from '../access/marks.ts';
import { added } from '../kinds/widening.ts';
import type { DeclaredAccess } from '../manifest/declared-access.ts';
import { mark } from '../marks/objects.ts';
import { differences, type FieldChange } from '../reconcile/plan.ts';
import { grantsOf, tenancyOf } from '../tokens/issuers.ts';
import { compareTerms, isGrant, termsOfGrants, type Terms } from '../tokens/terms.ts';
import { arnOfRole } from '../values/aws-roles.ts';
import { formatDuration } from '../values/durations.ts';

const termsOf = (entry: DeclaredAccess): Terms => ({
  awsRoles: [...new Set(entry.awsRoles.map(arnOfRole))].toSorted(),
  ...termsOfGrants(entry, grantsOf(entry)),
  ...tenancyOf(entry),
  maxTtl: formatDuration(entry.spec.expirationTtl),
  owner: entry.owner,
});

/** `estate` has the policies and roles as the manifest declares them. */
export function accessFields(
  estate: Estate,
  was: DeclaredAccess | undefined,
  is: DeclaredAccess | undefined,
): FieldChange[] {
  if (!is) return differences(was && termsOf(was), undefined);
  const fields = compareTerms(was && termsOf(was), termsOf(is));
  for (const field of fields) {
    if (isGrant(field.field)) delete field.widens;
    if (field.field === 'awsRoles')
      for (const arn of added(field)) mark(field, [`whoever can assume ${String(arn)} may get its tokens`]);
    if (field.field === 'maxTtl' && was && is.spec.expirationTtl > was.spec.expirationTtl)
      mark(field, ['its tokens last longer']);
  }
  for (const { origin, sentences } of marksOfToken(estate, `from ${is.key}`, was?.spec ?? {}, is.spec)) {
    const field = fields.find((one) => one.field === origin.field);
    if (field) mark(field, sentences);
  }
  return fields;
}
