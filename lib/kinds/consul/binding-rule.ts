import * as z from 'zod';
import { NO_TOKEN_REPLICATION } from '../../clients/consul/dialect.ts';
import { text } from '../../values/text.ts';
import { binds, consulRuleFields, ruleName, type BindingRule } from '../binding-rule.ts';
import type { Kind } from '../kind.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, selector } from './keys.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

export const rule = z.strictObject({
  description,
  selector,
  // Consul checks it, and its releases keep adding types.
  bindType: text
    .toLowerCase()
    .describe(
      'What a matching login gets: any type that the server knows, such as `service`, `node`, `role`, `policy` or `templated-policy`.',
    ),
  bindName: text.describe("The name of what it gets, which may use the login's fields."),
  bindVars: z
    .strictObject({ name: text.describe("The template's `name`, which may use the login's fields.") })
    .optional()
    .describe('The variables of a templated policy. Needs Consul 1.17.'),
});

const fields = wire.wholeStruct(consulRuleFields);
const rules = endpoints('/v1/acl/binding-rule', '/v1/acl/binding-rules', fields, { sendsName: false });

export const ruleKind: Kind<BindingRule> = {
  name: 'binding rule',
  category: 'access',
  ownerIn: 'object',
  namesHaveCase: false,
  mayBeLacking: NO_TOKEN_REPLICATION,
  // The list has each rule in full.
  collection: { ...rules, read: undefined },
  describe: ruleName,
  links: [binds('role', roles), binds('policy', policies)],
};
