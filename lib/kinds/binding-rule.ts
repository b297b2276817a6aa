import * as z from 'zod';
import { aka, hints } from '../values/hints.ts';
import { refuse, text } from '../values/text.ts';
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

type Written<Rule extends z.ZodType> = z.ZodUnion<
  readonly [z.ZodArray<Rule>, z.ZodRecord<z.ZodString, Rule>]
>;

/** The keys of a map only let several files each bring their own rules. */
export function bindingRules<Rule extends z.ZodType<BindingRule>>(
  rule: Rule,
): z.ZodOptional<z.ZodPipe<Written<Rule>, z.ZodTransform<z.output<Rule>[], z.output<Written<Rule>>>>> {
  const written = z.union(
    [z.array(rule), z.record(text, rule)],
    'must be a list of rules, or rules by name.',
  );
  const list = written.register(hints, { isGathered: true }).transform((rules, context) => {
    const seen = new Set<string>();
    const entries: [PropertyKey, z.output<Rule>][] = Array.isArray(rules)
      ? [...rules.entries()]
      : Object.entries(rules);
    for (const [key, one] of entries) {
      if (seen.has(grantOf(one))) refuse(context, 'is the twin of an earlier rule. Remove one.', key);
      seen.add(grantOf(one));
    }
    return entries.map(([, one]) => one);
  });
  return aka(list.optional(), 'bindingRule').describe(
    "The method's whole list of rules: a sync deletes all others, whoever made them. Without the key, it deletes only those that this manifest made. As a map by name, the rules merge across `extends`.",
  );
}
