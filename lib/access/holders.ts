// Those who have rights and no token yet: whoever logs in, Nomad's tasks, and callers with no token.

import { distinct, groupBy } from '../core/group-by.ts';
import { conditionOf, implies, type Condition } from './conditions.ts';
import { nameIn, rulesOf, type Binding, type Estate, type Grants } from './estate.ts';
import { implicitRules, workloadAt, type Workload } from './policies/nomad.ts';
import { matches, PLACEHOLDER } from './policies/rule.ts';
import type { Holding } from './sources.ts';

export interface Holder {
  readonly name: string;
  /** The same holder may have other grants after a change. */
  holdingsIn(estate: Estate): Holding[];
}

export const anonymous: Holder = {
  name: 'anyone with no token',
  holdingsIn: (estate) => [{ grants: estate.anonymous, origin: { kind: 'anonymous', id: 'anonymous' } }],
};

/** What is known of a login's claims: that they match a selector, and perhaps what they make of a bind name. */
interface Claims {
  readonly selector: string;
  readonly condition: Condition;
  readonly filled?: { readonly template: string; readonly name: string };
}

export interface Login extends Holder {
  readonly method: string;
  readonly claims: readonly Claims[];
}

function grantsOf({ bindType = '', bindName = '', bindVars }: Binding, claims: readonly Claims[]): Grants {
  const names = PLACEHOLDER.test(bindName)
    ? claims.flatMap(({ filled }) => (filled?.template === bindName ? filled.name : []))
    : [bindName];
  switch (bindType) {
    case 'management':
      return { type: 'management' };
    case 'role':
      return { roles: names };
    case 'policy':
      return { policies: names };
    case 'service':
      return { serviceIdentities: [{ serviceName: bindName }] };
    case 'node':
      return { nodeIdentities: [{ nodeName: bindName }] };
    case 'templated-policy':
      return { templatedPolicies: [{ templateName: bindName, templateVariables: bindVars }] };
    default:
      return { unknown: [`${bindType} ${bindName}`] };
  }
}

const methodOf = ({ product }: Estate, { authMethod = '' }: Binding): string => nameIn(product, authMethod);
const selectorOf = ({ selector = '' }: Binding): string => selector.trim();

const conditions = new WeakMap<Binding, Condition>();

function conditionIn({ product }: Estate, rule: Binding): Condition {
  const condition = conditions.get(rule) ?? conditionOf(selectorOf(rule), product);
  conditions.set(rule, condition);
  return condition;
}

/** A login gets what every rule binds that it is sure to match. */
export function loginWith(method: string, claims: readonly Claims[]): Login {
  const known = claims.flatMap(({ selector, filled }) => [
    ...(selector ? [selector] : []),
    ...(filled ? [`${filled.template} is ${filled.name}`] : []),
  ]);
  const isMatched = (wanted: Condition): boolean =>
    claims.some(({ condition }) => implies(condition, wanted));
  return {
    method,
    claims,
    name: known.length > 0 ? `a login to ${method} (${known.join('; ')})` : `any login to ${method}`,
    holdingsIn: (estate) =>
      estate.bindings
        .filter((rule) => methodOf(estate, rule) === method && isMatched(conditionIn(estate, rule)))
        .map((rule) => ({
          grants: grantsOf(rule, claims),
          origin: { kind: 'binding', id: rule.id, field: 'bindType' },
        })),
  };
}

/** A bind name such as `${value.team}` may come to any role or policy that fits it. */
function claimsFor(estate: Estate, rule: Binding): Claims[] {
  const { bindType, bindName: template = '' } = rule;
  const matched = { selector: selectorOf(rule), condition: conditionIn(estate, rule) };
  if (!PLACEHOLDER.test(template) || (bindType !== 'role' && bindType !== 'policy')) return [matched];
  const pattern = template.split(PLACEHOLDER).map((piece) => nameIn(estate.product, piece));
  const names = [...(bindType === 'role' ? estate.roles : estate.policies).keys()];
  const fitting = names.filter((name) => matches(pattern, name));
  // In a partial estate, the template itself stands for those that are not declared.
  return [...fitting, ...(estate.isPartial ? [pattern.join('*')] : [])].map((name) => ({
    ...matched,
    filled: { template, name },
  }));
}

/** One for each way of logging in that any of these estates has. */
export function loginsOf(estates: readonly Estate[]): Login[] {
  const all = estates.flatMap((estate) =>
    estate.bindings.flatMap((rule) =>
      claimsFor(estate, rule).map((claims) => loginWith(methodOf(estate, rule), [claims])),
    ),
  );
  return distinct(all, ({ name }) => name);
}

const stepsOf = ({ namespace = 'default', jobId, group, task }: Workload): string[] =>
  [namespace, jobId, group, task].flatMap((step) => step || []);

export function describeWorkload(workload: Workload): string {
  const [namespace, ...steps] = stepsOf(workload);
  const title = ['every job', 'job', 'group', 'task'][steps.length];
  return `${[title, steps.join('/')].join(' ').trim()} in namespace ${namespace}`;
}

/** One for each set of tasks that has policies of its own, or a path of its own that a rule or `others` names. */
export function workloadsOf(estates: readonly Estate[], others: readonly string[] = []): Holder[] {
  const attached = new Map(
    estates.map((estate) => {
      const policies = [...estate.policies.values()].filter(({ jobAcl }) => jobAcl);
      return [estate, groupBy(policies, ({ jobAcl = {} }) => JSON.stringify(stepsOf(jobAcl)))];
    }),
  );
  const workloads = [...attached].flatMap(([estate, byWorkload]) =>
    [...byWorkload.values()].flat().flatMap((policy) => {
      const exact = rulesOf(estate, policy)?.rules.filter(({ pattern }) => pattern.length === 1) ?? [];
      return [policy.jobAcl, ...exact.map(({ pattern }) => workloadAt(pattern.join('')))];
    }),
  );

  function holdingsOf(workload: Workload, estate: Estate): Holding[] {
    const steps = stepsOf(workload);
    const policies = steps.flatMap(
      (_, index) => attached.get(estate)?.get(JSON.stringify(steps.slice(0, index + 1))) ?? [],
    );
    return [
      { grants: {}, implicit: implicitRules(workload) },
      ...policies.map(({ name }): Holding => ({
        grants: { policies: [name] },
        origin: { kind: 'policy', id: name, field: 'jobAcl' },
      })),
    ];
  }

  const all = [...workloads, ...others.map(workloadAt)].filter((workload) => workload !== undefined);
  return distinct(all, stepsOf).map((workload) => ({
    name: describeWorkload(workload),
    holdingsIn: (estate) => holdingsOf(workload, estate),
  }));
}
