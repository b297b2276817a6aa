import * as z from 'zod';
import { aka } from '../values/hints.ts';
import { refuse } from '../values/text.ts';
import type { LinkTo } from './kind.ts';
import * as wire from './wire.ts';

/** What Nomad's and Consul's binding rules have in common. */

export const ruleFields = {
  authMethod: wire.text(),
  description: wire.text(),
  selector: wire.text(),
  bindType: wire.text(),
  bindName: wire.text(),
};

export const consulRuleFields = { ...ruleFields, bindVars: wire.nested(wire.struct({ name: wire.text() })) };

export type BindingRule = wire.SpecOf<wire.StructOf<typeof consulRuleFields>>;

export const binds = (type: string, to: LinkTo<BindingRule>['to']): LinkTo<BindingRule> => ({
  to,
  names: ({ bindType, bindName = '' }) => (bindType === type ? [bindName] : []),
});

/** Binding rules have no names, and a cluster takes the same one any number of times. So their content names them. */
export const ruleName = ({ authMethod = '', bindType = '', bindName = '' }: BindingRule): string =>
  `${authMethod} -> ${bindType} ${bindName}`.trim();

/** Two binding rules that agree in this are twins. */
export const grantOf = (rule: BindingRule): string =>
  JSON.stringify([rule.selector, rule.bindType, rule.bindName, rule.bindVars].map((part) => part || ''));

/** Absent, it leaves a method's rules to others. Present, it is the whole list. */
export function bindingRules<Rule extends z.ZodType<BindingRule>>(
  rule: Rule,
): z.ZodOptional<z.ZodArray<Rule>> {
  const list = z.array(rule).superRefine((rules, context) => {
    const seen = new Set<string>();
    for (const [index, grant] of rules.map(grantOf).entries()) {
      if (seen.has(grant)) refuse(context, 'is the twin of an earlier rule. Remove one.', index);
      seen.add(grant);
    }
  });
  return aka(list.optional(), 'bindingRule');
}
