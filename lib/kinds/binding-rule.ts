import * as z from 'zod';
import { aka } from '../values/hints.ts';
import { refuse } from '../values/text.ts';
import type { LinkTo } from './kind.ts';
import * as wire from './wire.ts';

/** What Nomad's and Consul's binding rules have in common. */

export const ruleFields = {
  authMethod: wire.text('AuthMethod'),
  description: wire.text('Description'),
  selector: wire.text('Selector'),
  bindType: wire.text('BindType'),
  bindName: wire.text('BindName'),
};

export interface BindingRule {
  readonly authMethod?: string | undefined;
  readonly description?: string | undefined;
  readonly selector?: string | undefined;
  readonly bindType?: string | undefined;
  readonly bindName?: string | undefined;
  readonly bindVars?: { readonly name?: string | undefined } | undefined;
}

/** A rule's `bindType` is the name of the kind that it binds. */
export const binds = (to: LinkTo<BindingRule>['to']): LinkTo<BindingRule> => ({
  to,
  names: ({ bindType, bindName = '' }) => (bindType === to.kind.name ? [bindName] : []),
});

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
