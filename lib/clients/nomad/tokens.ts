import * as z from 'zod';
import { StewardError } from '../../core/errors.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { formatDuration } from '../../values/durations.ts';
import { BOOTSTRAP_PATH, bootstrapAcls } from '../bootstrap.ts';
import type { HttpReader } from '../http/client.ts';
import { listOf, timestamp } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import type { IssuedToken, Issuer } from '../issuer.ts';
import { listNames, named } from './names.ts';

export interface NomadTokenSpec {
  readonly type: 'client' | 'management';
  readonly global: boolean;
  readonly policies: readonly string[];
  readonly roles: readonly string[];
  /** In milliseconds; 0 for a token that never expires. */
  readonly expirationTtl: number;
}

const role = z.object({ ID: z.string(), Name: z.string() });

const token = z.object({
  AccessorID: z.string(),
  Name: z.string(),
  Type: z.string(),
  Policies: listOf(z.string()),
  Roles: listOf(role),
  Global: z.boolean(),
  CreateTime: timestamp,
  ExpirationTime: timestamp.nullish(),
  CreateIndex: z.number().optional(),
  ModifyIndex: z.number().optional(),
});

const mintedToken = token.extend({ SecretID: z.string() });

function describe(
  type: string,
  global: boolean,
  policies: readonly string[],
  roles: readonly string[],
): string[] {
  const grants = [...policies.map((name) => `policy ${name}`), ...roles.map((name) => `role ${name}`)];
  return [`${global ? 'global' : 'local'} ${type}`, ...[...new Set(grants)].toSorted()];
}

/** What `IssuedToken.grants` holds for a token that is as declared. */
export const nomadGrantsOf = ({ type, global, policies, roles }: NomadTokenSpec): string[] =>
  describe(type, global, policies, roles);

function issued(wire: z.output<typeof token>, roles = wire.Roles.map(({ Name }) => Name)): IssuedToken {
  return {
    accessor: wire.AccessorID,
    marker: wire.Name,
    wasEdited: wire.ModifyIndex !== wire.CreateIndex,
    grants: describe(wire.Type, wire.Global, wire.Policies, roles),
    createdAt: wire.CreateTime,
    expiresAt: wire.ExpirationTime ?? undefined,
    tenancy: {},
  };
}

/** Nomad links a role by its id, and may leave its name blank or out of date. */
async function withRoleNames(
  nomad: HttpReader,
  tokens: readonly z.output<typeof token>[],
): Promise<IssuedToken[]> {
  const hasRoles = tokens.some(({ Roles }) => Roles.length > 0);
  const roles = hasRoles ? await nomad.get('/v1/acl/roles', listOf(role)) : [];
  const names = new Map(roles.map(({ ID, Name }) => [ID, Name]));
  return tokens.map((wire) => {
    const existing = wire.Roles.flatMap(({ ID }) => names.get(ID) ?? []);
    return issued(wire, existing);
  });
}

/** An update must repeat all that it does not change. */
const readWhole = (nomad: HttpReader, { accessor }: IssuedToken) =>
  nomad
    .get(path`/v1/acl/token/${accessor}`, z.looseObject({ Name: z.string(), SecretID: z.string() }))
    .catch(tolerate(404));

export const nomadIssuer: Issuer<NomadTokenSpec> = {
  async check(nomad, { policies }) {
    for (const name of new Set(policies)) {
      if (await nomad.get(path`/v1/acl/policy/${name}`, named).catch(tolerate(404))) continue;
      throw new StewardError('missing-policy', `${nomad.cluster} has no policy named "${name}"`, {
        remedy: 'Correct its name, or declare it and run `steward apply`.',
      });
    }
  },

  names: (nomad, kind) => listNames(nomad, `/v1/acl/${kind}`),

  async secretOf(nomad, one) {
    const wire = await readWhole(nomad, one);
    return wire && new Sensitive(wire.SecretID);
  },

  async rename(nomad, one, edit) {
    const wire = await readWhole(nomad, one);
    if (!wire) return;
    const body = { ...wire, Name: edit(wire.Name), SecretID: undefined };
    await nomad.send({ method: 'POST', path: path`/v1/acl/token/${one.accessor}`, body, repeatable: true });
  },

  async mint(nomad, { type, global, policies, roles, expirationTtl }, marker) {
    const body = {
      Name: marker,
      Type: type,
      Global: global,
      Policies: policies,
      Roles: roles.map((Name) => ({ Name })),
      ExpirationTTL: formatDuration(expirationTtl),
    };
    // Not repeatable: Nomad picks the ids, so each call that arrives makes another token.
    const minted = await nomad.send({ method: 'POST', path: '/v1/acl/token', body, reply: mintedToken });
    return { token: issued(minted), secret: new Sensitive(minted.SecretID) };
  },

  async self(nomad) {
    // The last is how Nomad 1.9 and earlier refuse text that is no UUID.
    const refused = tolerate(
      /Permission denied|ACL token (expired|not found)|failed to parse signed token|token lookup failed: index error/,
    );
    const wire = await nomad.get('/v1/acl/token/self', token).catch(refused);
    return wire && (await withRoleNames(nomad, [wire]))[0];
  },

  async list(nomad, prefix, _tenancy, { others, onStranger }) {
    function ours(wire: z.output<typeof token>): typeof wire | undefined {
      if (wire.Name.includes(prefix)) return wire;
      others?.add(wire.AccessorID);
      if (wire.Type === 'management')
        onStranger?.({ name: wire.Name, createdAt: wire.CreateTime, expires: Boolean(wire.ExpirationTime) });
      return undefined;
    }
    // The filter saves sending a cluster's thousands of login tokens. A prefix holds no backtick.
    const filter = others ? undefined : `Name contains \`${prefix}\` or Type == "management"`;
    return withRoleNames(nomad, await nomad.list('/v1/acl/tokens', token, ours, { filter }));
  },

  revoke: (nomad, { accessor }) =>
    nomad
      .send({ method: 'DELETE', path: path`/v1/acl/token/${accessor}` })
      .catch(tolerate(/Cannot delete nonexistent/)),

  bootstrap: bootstrapAcls,
};

/** Nomad looks at the secret only if it could still be bootstrapped, and refuses one that is no UUID. */
export const isBootstrapOpen = (nomad: HttpReader): Promise<boolean> =>
  nomad.refuses(BOOTSTRAP_PATH, { BootstrapSecret: 'not-a-uuid' }, /invalid acl token/i);
