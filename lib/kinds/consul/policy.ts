import * as z from 'zod';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { matching, texts } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description } from './keys.ts';

const isBuiltIn = (policy: string): boolean => /^(global-management$|builtin\/)/i.test(policy);

const name = matching(/^[\w-]+(\/[\w-]+)?$/, 'letters, digits, - and _, with one / at most')
  .max(128)
  .refine((policy) => !isBuiltIn(policy), 'is built into Consul. Use it without declaring it.');

const policy = z.strictObject({
  description,
  rules: aka(reference, 'rulesHcl').describe('The rules, in HCL or JSON.'),
  datacenters: texts.describe('The only datacenters where the policy holds. With none, all.'),
});

const fields = wire.wholeStruct({
  description: wire.text(),
  rules: wire.reference(),
  datacenters: wire.texts(),
});

export const policies = defineKind(
  z
    .record(name, policy)
    .default({})
    .describe(
      'ACL policies, each by a name of up to 128 letters, digits, `-` and `_`, with one `/` at most.',
    ),
  {
    name: 'policy',
    category: 'access',
    ownerIn: 'object',
    namesHaveCase: false,
    mayBeLacking: false,
    collection: endpoints('/v1/acl/policy', '/v1/acl/policies', fields),
    links: [],
    isBuiltIn,
    heldBy: (token) => token.policies,
    comparable: (spec) => ({ ...spec, datacenters: [...new Set(spec.datacenters)].toSorted() }),
    imported: (spec) => ({ ...spec, rules: spec.rules ?? '' }),
  },
);
