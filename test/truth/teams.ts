// What a manifest says, as a list of teams, and the edits that people make to it.
import fc from 'fast-check';

/** Each is one path that a token may read. */
export const RIGHTS = ['red', 'green', 'blue', 'by-hand'];
/** The name of each hand-made object, of the team that logs in by them, and of its right. */
export const BY_HAND = 'by-hand';

export interface Team {
  readonly right: string;
  readonly policy: string;
  readonly role: string;
  readonly token?: string;
  readonly holds: 'policy' | 'role';
  readonly method?: string;
  /** What its members' logins claim. */
  readonly claim: string;
}

export interface Design {
  readonly teams: Readonly<Record<string, Team>>;
  /** Whether it declares the hand-made policy, just as that is. */
  readonly adopts?: boolean;
  /** A method whose TTL the servers refuse. */
  readonly overlong?: string;
}

const IDS = ['shop', 'blog', 'bank'];
export const CLAIMS = IDS.flatMap((id) => [id, `${id}-2`]);
export const methodsOf = (prefix: string) => [`${prefix}-sso`, `${prefix}-sso-2`];

/** A second rename gives the first name back, which may then still be on its way out. */
const renamed = (name: string) => (name.endsWith('-2') ? name.slice(0, -2) : `${name}-2`);

function newTeam(prefix: string, id: string): Team {
  const name = `${prefix}-${id}`;
  const index = IDS.indexOf(id);
  const holds = index % 2 ? 'role' : 'policy';
  return {
    right: RIGHTS[index],
    policy: name,
    role: name,
    token: id,
    holds,
    method: `${prefix}-sso`,
    claim: id,
  };
}

export const firstDesign = (prefix: string): Design => ({
  teams: Object.fromEntries(IDS.slice(0, 2).map((id) => [id, newTeam(prefix, id)])),
});

const EDITS = {
  remove: () => undefined,
  'rename its policy': (team) => ({ ...team, policy: renamed(team.policy) }),
  'rename its role': (team) => ({ ...team, role: renamed(team.role) }),
  'rename its token': (team) => ({ ...team, token: team.token && renamed(team.token) }),
  'rename its method': (team) => ({ ...team, method: team.method && renamed(team.method) }),
  'change its claim': (team) => ({ ...team, claim: renamed(team.claim) }),
  'change its right': (team) => ({ ...team, right: RIGHTS[(RIGHTS.indexOf(team.right) + 1) % 3] }),
  'add or remove its token': (team, fresh) => ({ ...team, token: team.token ? undefined : fresh.token }),
  'add or remove its login': (team, fresh) => ({ ...team, method: team.method ? undefined : fresh.method }),
} satisfies Record<string, (team: Team, fresh: Team) => Team | undefined>;

/** Each makes a change that cannot be applied whole. `theirs` is a policy of the other manifest. */
const SLIPS = {
  'a TTL that is too long': (team, fresh) => ({
    ...team,
    method: team.method ?? fresh.method,
    claim: renamed(team.claim),
  }),
  "a hand-made policy's name": (team) => ({ ...team, policy: BY_HAND }),
  "the other manifest's policy's name": (team, _, theirs = BY_HAND) => ({ ...team, policy: theirs }),
} satisfies Record<string, (team: Team, fresh: Team, theirs?: string) => Team>;

const keyOf = <Table extends object>(table: Table) =>
  fc.constantFrom(...(Object.keys(table) as (keyof Table)[]));
const id = fc.constantFrom(...IDS);

export const changes = fc.record({
  manifest: fc.constantFrom(0, 1),
  /** An edit to a team that is not there adds it. */
  edits: fc.array(fc.record({ id, edit: keyOf(EDITS) }), { minLength: 1, maxLength: 3 }),
  adopts: fc.boolean(),
  slip: fc.record({ id, slip: keyOf(SLIPS) }),
  fate: fc.constantFrom('applied', 'applied', 'applied', 'refused', 'rolled back', 'only written'),
  /** Otherwise the next change meets this one's graces and logins. */
  timePasses: fc.boolean(),
});

export type Change = typeof changes extends fc.Arbitrary<infer Value> ? Value : never;

export function edited(design: Design, prefix: string, change: Change, other: Design): Design {
  const teams = { ...design.teams };
  for (const { id: of, edit } of change.edits) {
    const fresh = newTeam(prefix, of);
    const next = teams[of] ? EDITS[edit](teams[of], fresh) : fresh;
    if (next) teams[of] = next;
    else delete teams[of];
  }
  // Only one manifest can own it.
  if (change.fate !== 'refused') return { teams, adopts: change.adopts && change.manifest === 0 };

  const { id: of, slip } = change.slip;
  const fresh = newTeam(prefix, of);
  teams[of] = SLIPS[slip](teams[of] ?? fresh, fresh, Object.values(other.teams)[0]?.policy);
  // What a manifest has adopted is its own to change.
  if (design.adopts && teams[of].policy === BY_HAND) return edited(design, prefix, overlong(change), other);
  return { teams, overlong: slip === 'a TTL that is too long' ? teams[of].method : undefined };
}

const overlong = (change: Change): Change => ({
  ...change,
  slip: { ...change.slip, slip: 'a TTL that is too long' },
});
