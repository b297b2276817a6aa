import * as z from 'zod';
import { refuse } from '../../values/text.ts';
import { binds, ruleFields, ruleName, type BindingRule } from '../binding-rule.ts';
import type { Kind } from '../kind.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, withOtherDescription } from './keys.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

export const rule = z
  .strictObject({
    description,
    selector: z
      .string()
      .default('')
      .describe(
        'Which logins the rule applies to, as in `engineers in list.groups`. An empty one matches every login.',
      ),
    bindType: z.enum(['role', 'policy', 'management']).describe('What a matching login gets.'),
    bindName: z
      .string()
      .default('')
      .describe(
        'The name of the role or policy, which may use `${value.NAME}`. Every rule needs it but a management rule.',
      ),
  })
  .superRefine(({ bindType, bindName }, context) => {
    if (bindType === 'management' && bindName)
      refuse(context, 'means nothing in a management rule. Remove it.', 'bindName');
    if (bindType !== 'management' && !bindName)
      refuse(context, `is missing. Name a ${bindType}.`, 'bindName');
  });

const fields = wire.wholeStruct(ruleFields);

// Only this list fails for a client token. Of policies and roles, Nomad silently lists just the token's own.
const rules = endpoints('/v1/acl/binding-rule', '/v1/acl/binding-rules', fields);

export const ruleKind: Kind<BindingRule> = {
  name: 'binding rule',
  category: 'access',
  ownerIn: 'ledger',
  namesHaveCase: true,
  mayBeLacking: false,
  collection: {
    ...rules,
    write({ client }, { spec, current }) {
      const path = rules.route(current?.id);
      const body = { ID: current?.id, ...fields.write(spec) };
      // A repeat may make a twin, which the caller looks for anyway.
      return client.send({ method: 'POST', path, body, repeatable: true, reply: rules.reply });
    },
  },
  describe: ruleName,
  links: [binds('role', roles), binds('policy', policies)],
  variant: withOtherDescription,
};
