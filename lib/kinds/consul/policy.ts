import * as z from 'zod';
import { isEmpty } from '../../core/empty.ts';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { matching, texts } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import { mayGrantMore } from '../policy-widening.ts';
import { gainsGrant } from '../widening.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description } from './keys.ts';

const isBuiltIn = (policy: string): boolean => /^(global-management$|builtin\/)/i.test(policy);

const name = matching(/^[\w-]+(\/[\w-]+)?$/, 'letters, digits, - and _, with one / at most')
  .max(128)
  .refine((policy) => !isBuiltIn(policy), 'is built into Consul. Use it without declaring it.');

const policy = z.strictObject({
  description,
  rules: aka(reference, 'rulesHcl'),
  datacenters: texts,
});

const fields = wire.wholeStruct({
  description: wire.text(),
  rules: wire.reference(),
  datacenters: wire.texts(),
});

export const policies = defineKind(z.record(name, policy).default({}), {
  name: 'policy',
  category: 'access',
  ownerIn: 'object',
  namesHaveCase: false,
  mayBeLacking: false,
  collection: endpoints('/v1/acl/policy', '/v1/acl/policies', fields),
  widens(edit, isNew) {
    if (isNew) return false;
    if (edit.field === 'rules') return mayGrantMore(edit.before, edit.after);
    // With no datacenter named, it holds in all.
    return edit.field === 'datacenters' && !isEmpty(edit.before) && (isEmpty(edit.after) || gainsGrant(edit));
  },
  links: [],
  isBuiltIn,
  heldBy: (token) => token.policies,
  comparable: (spec) => ({ ...spec, datacenters: [...new Set(spec.datacenters)].toSorted() }),
  imported: (spec) => ({ ...spec, rules: spec.rules ?? '' }),
});
