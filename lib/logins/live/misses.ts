// What a filter may have missed. A leaver who is still logged in must never look like one who is not.

import type { LoginFilter } from '../../../events/by-hand.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import { distinct, groupBy } from '../../core/group-by.ts';
import { firstFew } from '../../core/wording.ts';
import { withoutTokenShapes } from '../../values/token-shape.ts';
import { isAmong, isChosen, revokeCommand, rolesOf, type Login, type LoginInventory } from './login.ts';
import { namingRemedy } from './users.ts';

const NAMED = 5;

const wordsOf = (text: string): string => ` ${text.replaceAll(/[^\p{L}\p{N}*]+/gu, ' ').trim()} `;

/** Whether a text has one of these users as whole words: `ann@example.com` has `ann`, and `joann` has not. */
export function mentions({ user }: LoginFilter, text: string): boolean {
  const globs = user.filter((one) => /[\p{L}\p{N}]/u.test(one)).map((one) => `*${wordsOf(one)}*`);
  return globs.length > 0 && isAmong(globs, [wordsOf(text)]);
}

/** The logins that only `--user` keeps out. */
const otherUsers = (filter: LoginFilter, { logins }: LoginInventory): Login[] =>
  logins.filter((login) => isChosen({ ...filter, user: [] }, login) && !isChosen(filter, login));

/** One for each method whose logins `--user` cannot tell apart. */
export function namelessLogins(filter: LoginFilter, inventory: LoginInventory): Failure[] {
  const { cluster, methods } = inventory;
  const nameless = otherUsers(filter, inventory).filter(({ users }) => users.length === 0);
  return [...groupBy(nameless, (login) => login.methods[0] ?? '')].map(([method, { length }]) => {
    const sentences = [
      `--user cannot tell whose its logins are: ${length} ${length === 1 ? 'has' : 'have'} no user in the name.`,
      cluster.type === 'nomad'
        ? namingRemedy(methods.find(({ name }) => name === method))
        : 'Consul records none.',
      `\`${revokeCommand(cluster, { method: [method] })}\` ends all of its logins. To leave them out, pass another --method or --cluster.`,
    ];
    return {
      ...inCluster(cluster, `auth method ${method}`),
      code: 'ambiguous',
      message: sentences.join(' '),
    };
  });
}

/** Tokens that are not listed, though they may well be the same person's. */
export function nearMisses(filter: LoginFilter, inventory: LoginInventory): string[] {
  const { cluster, handMade } = inventory;
  const users = otherUsers(filter, inventory).flatMap((login) => login.users);
  const alike = distinct(users.filter((user) => mentions(filter, user))).map(withoutTokenShapes);
  const tokens = handMade.map(({ accessor, name }) => `${accessor} (${name})`);
  return [
    alike.length > 0 &&
      `${cluster.name}: --user matches a whole name, so it leaves out the logins of ${firstFew(alike, NAMED)}.`,
    tokens.length > 0 &&
      `${cluster.name}: that user is also in the name of ${firstFew(tokens, NAMED)}, which Steward takes for hand-made and leaves out. \`steward retire\` ends such a token.`,
  ].filter((warning) => warning !== false);
}

/** A misspelt method or role would otherwise look like one that nobody uses. */
export function unusedFilters(filter: LoginFilter, inventories: readonly LoginInventory[]): string[] {
  const logins = inventories.flatMap((inventory) => inventory.logins);
  const inUse = { method: logins.flatMap(({ methods }) => methods), role: logins.flatMap(rolesOf) };
  return (['method', 'role'] as const).flatMap((key) => {
    const names = [...new Set(inUse[key])].toSorted();
    const unused = names.length > 0 ? filter[key].filter((glob) => !isAmong([glob], names)) : [];
    return unused.map((glob) => `No login has the ${key} ${glob}. In use: ${firstFew(names, NAMED)}.`);
  });
}
