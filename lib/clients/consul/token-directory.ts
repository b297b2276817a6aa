import * as z from 'zod';
import type { Grants as Held } from '../../access/estate.ts';
import { judgeTakingOver } from '../../access/verdict.ts';
import { withoutEmpty } from '../../core/empty.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { withoutTokenShapes } from '../../values/token-shape.ts';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import { RETIRED, retirementNote, retirementReader, type Retirement } from '../retirement.ts';
import type { TokenDirectory, TokenEntry } from '../token-directory.ts';
import { ANONYMOUS_ACCESSOR } from './anonymous.ts';
import { readConsulEstate, type ConsulEstate } from './estate.ts';
import { describeGrants, grantsFromWire, links, wireGrants } from './grants.ts';
import { listTokens, type ListedToken } from './token-list.ts';
import { issuedToken, within } from './tokens.ts';

const link = z.object({ ID: z.string(), Name: z.string() });
type Link = z.output<typeof link>;

const grants = z.object({
  Policies: listOf(link),
  Roles: listOf(link),
  ServiceIdentities: listOf(z.unknown()),
  NodeIdentities: listOf(z.unknown()),
  TemplatedPolicies: listOf(z.unknown()),
});
type Grants = z.output<typeof grants>;

/** An update replaces the whole token, so all that is not a grant is sent back. */
const stored = grants.extend({
  AccessorID: z.string(),
  Description: z.string().default(''),
  Local: z.boolean().default(false),
  ExpirationTime: z.string().nullish(),
  Namespace: z.string().optional(),
  Partition: z.string().optional(),
});

const listed = wireGrants.extend({
  Roles: links,
  Local: z.boolean().default(false),
  Legacy: z.boolean().default(false),
  AuthMethod: z.string().optional(),
});

const readNote = retirementReader(grants);
const isBare = (token: Grants): boolean => Object.values(token).every(({ length }) => length === 0);

function splitDescription(description: string): { name: string; note?: string } {
  const [start, end] = [description.lastIndexOf(` [${RETIRED}`), description.lastIndexOf('}]') + 1];
  if (start < 0 || end < start) return { name: description };
  return {
    name: description.slice(0, start) + description.slice(end + 1),
    note: description.slice(start + 2, end),
  };
}

/** A retired token has no grants, and its note follows its description. */
export function retirementOf(wire: ListedToken): Retirement<Grants> | undefined {
  const retirement = readNote(splitDescription(wire.Description).note);
  return retirement && isBare(grants.parse(wire)) ? retirement : undefined;
}

function entryOf(
  wire: ListedToken,
  { grantsOf }: ConsulEstate,
  manages: (held: Held) => boolean,
): TokenEntry {
  const [issued, details, linked] = [issuedToken.parse(wire), listed.parse(wire), grants.parse(wire)];
  const name = withoutTokenShapes(splitDescription(wire.Description).name);
  const own = grantsFromWire(details);
  const retirement = retirementOf(wire);
  const held = grantsOf(wire);
  const isBuiltIn = wire.AccessorID === ANONYMOUS_ACCESSOR;
  const settings = { description: name, local: details.Local || undefined, ...issued.tenancy };
  return {
    ...issued,
    name,
    grants: details.Legacy
      ? ['legacy rules']
      : [...describeGrants(own), ...details.Roles.map((role) => `role ${role}`)],
    held,
    isManagement: manages(held),
    wasManagement: retirement !== undefined && manages(grantsOf(retirement.had)),
    isGlobal: !details.Local,
    isBuiltIn,
    isLegacy: details.Legacy,
    authMethod: details.AuthMethod || undefined,
    retiredAt: retirement?.at,
    // Consul hides a link to what was deleted, so the loss shows only once nothing is left.
    hasLostGrant: isBare(linked) && !isBuiltIn && !details.Legacy && !retirement,
    declaration: isBare(linked) ? undefined : withoutEmpty({ ...settings, ...own, roles: details.Roles }),
  };
}

export function listConsulEntries<Kept>(
  consul: HttpReader,
  estate: ConsulEstate,
  keep: (token: TokenEntry) => Kept | undefined,
): Promise<Kept[]> {
  const canTakeOver = judgeTakingOver(estate);
  const manages = (held: Held): boolean => canTakeOver(held) === 'yes';
  return listTokens(consul, (wire) => keep(entryOf(wire, estate, manages)), {});
}

export function consulDirectory(consul: HttpClient): TokenDirectory {
  const route = ({ accessor }: TokenEntry): string => path`/v1/acl/token/${accessor}`;
  const read = <Reply>(token: TokenEntry, reply: z.ZodType<Reply>): Promise<Reply> =>
    consul.get(route(token), reply, within(token.tenancy));
  const update = (token: TokenEntry, body: object): Promise<void> =>
    consul.send({
      method: 'PUT',
      path: route(token),
      query: within(token.tenancy),
      body: withoutEmpty(body),
      repeatable: true,
    });

  /** Consul refuses a link to what is gone. */
  async function surviving(token: TokenEntry, kind: string, linked: readonly Link[]): Promise<Link[]> {
    const found = await Promise.all(
      linked.map(({ ID }) =>
        consul
          .get(path`/v1/acl/${kind}/${ID}`, link, within(token.tenancy))
          .catch(tolerate(404, /ACL not found/)),
      ),
    );
    return linked.filter((_, index) => found[index]);
  }

  return {
    list: async (keep) => listConsulEntries(consul, await readConsulEstate(consul), keep),

    secretOf: async (token) =>
      new Sensitive((await read(token, z.object({ SecretID: z.string() }))).SecretID),

    async retire(token, now) {
      const wire = await read(token, stored);
      if (retirementOf(wire)) return;
      const note = retirementNote({ at: now, had: withoutEmpty(grants.parse(wire)) });
      const Description = `${splitDescription(wire.Description).name} [${note}]`;
      await update(token, { ...wire, ...grants.parse({}), Description });
    },

    async restore(token) {
      const wire = await read(token, stored);
      const had = retirementOf(wire)?.had;
      if (!had) return [];
      const Policies = await surviving(token, 'policy', had.Policies);
      const Roles = await surviving(token, 'role', had.Roles);
      await update(token, {
        ...wire,
        ...had,
        Policies,
        Roles,
        Description: splitDescription(wire.Description).name,
      });
      return [
        ...had.Policies.filter((one) => !Policies.includes(one)).map(({ Name }) => `policy ${Name}`),
        ...had.Roles.filter((one) => !Roles.includes(one)).map(({ Name }) => `role ${Name}`),
      ];
    },
  };
}
