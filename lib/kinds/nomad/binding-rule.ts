import * as z from 'zod';
import { refuse } from '../../values/text.ts';
import { binds, ruleFields, type BindingRule } from '../binding-rule.ts';
import type { Kind } from '../kind.ts';
import { unknownField } from '../unknown-settings.ts';
import { rebinds } from '../widening.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, withOtherDescription } from './keys.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

export const rule = z
  .strictObject({
    description,
    selector: z.string().default(''),
    bindType: z.enum(['role', 'policy', 'management']),
    bindName: z.string().default(''),
  })
  .superRefine(({ bindType, bindName }, context) => {
    if (bindType === 'management' && bindName)
      refuse(context, 'means nothing in a management rule. Remove it.', 'bindName');
    if (bindType !== 'management' && !bindName)
      refuse(context, `is missing. Name a ${bindType}.`, 'bindName');
  });

const fields = wire.struct(ruleFields, unknownField);

export const ruleKind: Kind<BindingRule> = {
  name: 'binding rule',
  collection(context) {
    // Only this list fails for a client token. Of policies and roles, Nomad silently lists just the token's own.
    const { list, read, remove, reply, route } = endpoints(
      context,
      '/v1/acl/binding-rule',
      '/v1/acl/binding-rules',
      fields,
    );
    return {
      list,
      read,
      remove,
      write(_name, spec, current) {
        const body = { ID: current?.id, ...fields.write(spec) };
        // A repeat may make a twin, which the caller looks for anyway.
        return context.client.send({
          method: 'POST',
          path: route(current?.id),
          body,
          repeatable: true,
          reply,
        });
      },
    };
  },
  widens: rebinds,
  links: [binds(roles), binds(policies)],
  variant: withOtherDescription,
};
