// Who a Nomad login is. Only its token's name says so, and only if its method's format has a claim for that.

import { matches } from '../../access/policies/rule.ts';
import type { LoginMethod } from '../../clients/nomad/login-tokens.ts';

type Naming = Pick<LoginMethod, 'pieces' | 'variables' | 'claimMappings'>;

/** Of a claim, or of the variable that it is mapped to. A team or a repository must not pass for a user. */
const NAMES_A_USER =
  /user|mail|login|actor|person|employee|^(sub|subject|upn|uid|oid|name|nickname|unique_name)$/i;

function isUser({ claimMappings }: Naming, variable: string): boolean {
  const claims = Object.keys(claimMappings).filter((claim) => claimMappings[claim] === variable);
  return [variable, ...claims].some((name) => NAMES_A_USER.test(name));
}

/** Each text that may stand for the variable at `index`. */
function readings({ pieces }: Naming, index: number, name: string): string[] {
  const cuts = Array.from({ length: name.length + 1 }, (_, cut) => cut);
  const [before, after] = [pieces.slice(0, index + 1), pieces.slice(index + 1)];
  const starts = cuts.filter((cut) => matches(before, name.slice(0, cut)));
  const ends = cuts.filter((cut) => matches(after, name.slice(cut)));
  return starts.flatMap((start) => ends.filter((end) => end > start).map((end) => name.slice(start, end)));
}

/** The users that a name may hold. As `${value.team}-${value.user}`, `web-jo-ann` is either `jo-ann` or `ann`. */
export const usersIn = (method: Naming, name: string): string[] =>
  method.variables.flatMap((variable, index) =>
    isUser(method, variable) ? readings(method, index, name) : [],
  );

/** What to change, for a method whose logins are not named after their users. */
export function namingRemedy(method: Naming | undefined): string {
  const mapped = Object.values(method?.claimMappings ?? {}).find((one) => method && isUser(method, one));
  const format = `\`tokenNameFormat: \${auth_method_name}-\${value.${mapped ?? 'user'}}\``;
  const mapping = mapped ? '' : ', and map a claim to `user` in `config.claimMappings`';
  return `For later logins, set ${format}${mapping}.`;
}
