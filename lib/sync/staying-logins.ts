import type { LoginFilter } from '../../events/by-hand.ts';
import { messageOf } from '../core/errors.ts';
import { distinct } from '../core/group-by.ts';
import { grantOf, type BindingRule } from '../kinds/binding-rule.ts';
import { isChosen, readLogins, revokeCommand, type Login } from '../logins/live/login.ts';
import type { Reader } from '../run/run.ts';
import { methodKeyOf } from './binding-rules/methods.ts';
import type { Inventory } from './inventory.ts';
import { isDue, type AclStep } from './steps.ts';

/** The rules that these steps delete or change. One that is deleted only to be made anew is not among them. */
function rulesTakenAway(inventory: Inventory, steps: readonly AclStep[]): BindingRule[] {
  const ofRules = steps.filter((step) => step.kind === inventory.rules && isDue(step));
  const identityOf = (rule: BindingRule): string => `${methodKeyOf(inventory, rule)} ${grantOf(rule)}`;
  const touched = new Set(ofRules.map(({ current }) => current?.key));
  const staying = [...inventory.objects.values()].filter(
    ({ kind, key }) => kind === inventory.rules && !touched.has(key),
  );
  const kept = new Set([...staying, ...ofRules].flatMap(({ spec }) => (spec ? identityOf(spec) : [])));
  return ofRules.flatMap(({ current }) =>
    current && !kept.has(identityOf(current.spec)) ? current.spec : [],
  );
}

/** No token says which rule made it. Its method and role are as near as a filter comes. */
const filterOf = ({ authMethod = '', bindType, bindName = '' }: BindingRule): LoginFilter => ({
  user: [],
  method: [authMethod],
  role: bindType === 'role' ? [bindName.replaceAll(/\$\{[^}]*\}/g, '*')] : [],
});

function describeStay(logins: readonly Login[]): string {
  const last = logins.reduce((latest, { token }) => Math.max(latest, token.expiresAt ?? Infinity), 0);
  const until = last === Infinity ? 'with no expiry' : `until ${new Date(last).toISOString()}`;
  return logins.length === 1 ? `1 login stays, ${until}` : `${logins.length} logins stay, the last ${until}`;
}

/** A rule decides only what new logins get. This reads the tokens only if one is taken away, and stops no change. */
export async function stayingLoginWarnings(
  reader: Reader,
  inventory: Inventory,
  steps: readonly AclStep[],
): Promise<string[]> {
  const filters = distinct(rulesTakenAway(inventory, steps).map(filterOf));
  if (filters.length === 0) return [];
  const read = await readLogins(reader, inventory.cluster).catch(messageOf);
  return filters.flatMap((filter) => {
    const what = [...filter.method, ...filter.role.map((role) => `for role ${role}`)].join(' ');
    const warning = (stay: string): string =>
      `a rule of ${what} is removed or changed, and ${stay}. Once that is applied, \`${revokeCommand(inventory.cluster, filter)}\` ends them.`;
    if (typeof read === 'string') return `${warning('its logins stay')} Steward cannot count them. ${read}`;
    const staying = read.logins.filter((login) => isChosen(filter, login));
    return staying.length > 0 ? warning(describeStay(staying)) : [];
  });
}
