import * as z from 'zod';
import { text } from '../../values/text.ts';
import { binds, ruleFields, type BindingRule } from '../binding-rule.ts';
import type { Kind } from '../kind.ts';
import { unknownField } from '../unknown-settings.ts';
import { rebinds } from '../widening.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, selector } from './keys.ts';
import { policies } from './policy.ts';
import { roles } from './role.ts';

export const rule = z.strictObject({
  description,
  selector,
  // Consul checks it, and its releases keep adding types.
  bindType: text.toLowerCase(),
  bindName: text,
  bindVars: z.strictObject({ name: text }).optional(),
});

const fields = wire.struct(
  {
    ...ruleFields,
    bindVars: wire.nested('BindVars', wire.struct({ name: wire.text('Name') })),
  },
  unknownField,
);

export const ruleKind: Kind<BindingRule> = {
  name: 'binding rule',
  // The list has each rule in full.
  collection: (context) => ({
    ...endpoints(context, 'binding-rule', 'binding-rules', fields),
    read: undefined,
  }),
  widens: rebinds,
  links: [binds(roles), binds(policies)],
};
