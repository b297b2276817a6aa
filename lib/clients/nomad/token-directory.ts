import * as z from 'zod';
import type { Clock } from '../../core/clock.ts';
import { withoutEmpty } from '../../core/empty.ts';
import { StewardError } from '../../core/errors.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { withoutTokenShapes } from '../../values/token-shape.ts';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { listOf, timestamp } from '../http/reply.ts';
import { path } from '../http/request.ts';
import { RETIRED, retirementNote, retirementReader, type Retirement } from '../retirement.ts';
import type { TokenDirectory, TokenEntry } from '../token-directory.ts';
import { loginRecogniser } from './login-tokens.ts';
import { listNames, named } from './names.ts';

const grants = z.object({
  Type: z.string(),
  Policies: listOf(z.string()),
  Roles: listOf(z.object({ ID: z.string(), Name: z.string().default('') })),
});
type Grants = z.output<typeof grants>;

export const tokenWithGrants = grants.extend({
  AccessorID: z.string(),
  Name: z.string(),
  Global: z.boolean(),
});
const listed = tokenWithGrants.extend({
  CreateTime: timestamp,
  ExpirationTime: timestamp.nullish(),
  CreateIndex: z.number(),
  ModifyIndex: z.number(),
});
/** An update removes the expiry unless it repeats these exactly. */
const stored = tokenWithGrants.extend({
  CreateTime: z.string(),
  ExpirationTime: z.string().nullish(),
  ExpirationTTL: z.string().optional(),
});

const role = named.extend({ ID: z.string(), Policies: listOf(named) });
type Roles = ReadonlyMap<string, z.output<typeof role>>;

const readNote = retirementReader(grants);

/**
 * A client token must name a policy, and Nomad does not check that it exists. So a retired token's only policy is its
 * note, which is not a valid name: nobody can ever arm the token by making that policy.
 */
export function retirementOf(wire: { Policies: string[]; Roles: unknown[] }): Retirement<Grants> | undefined {
  return wire.Policies.length === 1 && wire.Roles.length === 0 ? readNote(wire.Policies[0]) : undefined;
}

/** Someone may have given a retired token new grants, and left its note among them. */
const withoutNote = (policies: readonly string[]): string[] =>
  policies.filter((name) => !name.startsWith(RETIRED));

function entryOf(
  wire: z.output<typeof listed>,
  policies: ReadonlySet<string>,
  roles: Roles,
): Omit<TokenEntry, 'authMethod'> {
  const isManagement = wire.Type === 'management';
  const retirement = retirementOf(wire);
  const ownPolicies = withoutNote(wire.Policies);
  const ownRoles = wire.Roles.flatMap(({ ID }) => roles.get(ID) ?? []);
  const allPolicies = [
    ...ownPolicies,
    ...ownRoles.flatMap(({ Policies }) => Policies.map(({ Name }) => Name)),
  ];
  const rights = withoutEmpty({
    type: isManagement ? wire.Type : undefined,
    policies: ownPolicies.filter((name) => policies.has(name)),
    roles: ownRoles.map(({ Name }) => Name),
  });
  return {
    accessor: wire.AccessorID,
    name: withoutTokenShapes(wire.Name),
    marker: wire.Name,
    wasEdited: wire.ModifyIndex !== wire.CreateIndex,
    grants: [
      ...(isManagement ? [wire.Type] : []),
      ...ownPolicies.map((name) => `policy ${name}${policies.has(name) ? '' : ' (gone)'}`),
      ...wire.Roles.map(({ ID }) => `role ${roles.get(ID)?.Name ?? `${ID} (gone)`}`),
    ],
    createdAt: wire.CreateTime,
    expiresAt: wire.ExpirationTime ?? undefined,
    tenancy: {},
    held: { type: wire.Type, policies: ownPolicies, roles: ownRoles.map(({ Name }) => Name) },
    isManagement,
    wasManagement: retirement?.had.Type === 'management',
    isGlobal: wire.Global,
    isBuiltIn: false,
    retiredAt: retirement?.at,
    hasLostGrant: ownRoles.length < wire.Roles.length || allPolicies.some((name) => !policies.has(name)),
    declaration:
      Object.keys(rights).length > 0 ? { ...rights, ...(wire.Global && { global: true }) } : undefined,
  };
}

const readRoles = async (nomad: HttpReader): Promise<Roles> =>
  new Map(await nomad.list('/v1/acl/roles', role, (one) => [one.ID, one] as const));
const readPolicies = async (nomad: HttpReader): Promise<Set<string>> =>
  new Set(await listNames(nomad, '/v1/acl/policies'));

export async function listNomadEntries<Kept>(
  nomad: HttpReader,
  clock: Clock,
  keep: (token: TokenEntry) => Kept | undefined,
): Promise<Kept[]> {
  const [policies, roles, methodOf] = await Promise.all([
    readPolicies(nomad),
    readRoles(nomad),
    loginRecogniser(nomad),
  ]);
  return nomad.list('/v1/acl/tokens', listed, (wire) => {
    // Nomad lists an expired token until it collects it.
    if ((wire.ExpirationTime ?? Infinity) <= clock.now()) return undefined;
    const entry = entryOf(wire, policies, roles);
    return keep({ ...entry, authMethod: methodOf(entry) });
  });
}

export function nomadDirectory(nomad: HttpClient, clock: Clock): TokenDirectory {
  const route = ({ accessor }: TokenEntry): string => path`/v1/acl/token/${accessor}`;
  const update = (entry: TokenEntry, body: object): Promise<void> =>
    nomad.send({ method: 'POST', path: route(entry), body: withoutEmpty(body), repeatable: true });

  return {
    list: (keep) => listNomadEntries(nomad, clock, keep),

    secretOf: async (entry) =>
      new Sensitive((await nomad.get(route(entry), z.object({ SecretID: z.string() }))).SecretID),

    async retire(entry, now) {
      const wire = await nomad.get(route(entry), stored);
      if (retirementOf(wire)) return;
      const had = { ...grants.parse(wire), Policies: withoutNote(wire.Policies) };
      await update(entry, {
        ...wire,
        Type: 'client',
        Policies: [retirementNote({ at: now, had })],
        Roles: [],
      });
    },

    async restore(entry) {
      const wire = await nomad.get(route(entry), stored);
      const had = retirementOf(wire)?.had;
      if (!had) return [];
      const [policies, roles] = await Promise.all([readPolicies(nomad), readRoles(nomad)]);
      const Roles = had.Roles.filter(({ ID }) => roles.has(ID));
      if (had.Type === 'client' && had.Policies.length + Roles.length === 0)
        throw new StewardError(
          'missing-policy',
          'Each role that it had has been deleted, so it stays retired.',
        );
      await update(entry, { ...wire, ...had, Roles });
      return [
        ...had.Policies.filter((name) => !policies.has(name)).map((name) => `policy ${name}`),
        ...had.Roles.filter(({ ID }) => !roles.has(ID)).map(({ ID, Name }) => `role ${Name || ID}`),
      ];
    },
  };
}
