import * as z from 'zod';
import type { LoginFilter } from '../../../events/by-hand.ts';
import { matches } from '../../access/policies/rule.ts';
import { readConsulEstate } from '../../clients/consul/estate.ts';
import { listConsulEntries } from '../../clients/consul/token-directory.ts';
import {
  methodInName,
  methodsOf,
  readLoginMethods,
  type LoginMethod,
} from '../../clients/nomad/login-tokens.ts';
import { listNomadEntries } from '../../clients/nomad/token-directory.ts';
import type { TokenEntry } from '../../clients/token-directory.ts';
import { firstFew, shellQuoted } from '../../core/wording.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import type { Reader } from '../../run/run.ts';
import { readMarker } from '../../tokens/marker.ts';
import { withoutTokenShapes } from '../../values/token-shape.ts';
import { readIssuedMarker, type IssuedMarker } from '../issued-marker.ts';
import { usersIn } from './users.ts';

const USERS_SHOWN = 3;

/** A live token that an auth method made, or that `steward login` issued. */
export interface Login {
  readonly token: TokenEntry;
  /** Each method that may have made it. For an issued token, `access/NAME`. */
  readonly methods: readonly string[];
  /** Each user that it may be for. None, if its name holds no user. */
  readonly users: readonly string[];
  readonly issued?: IssuedMarker;
}

/** Unlike `token.name`, it is whole: a user's id may be a UUID. */
const fullNameOf = ({ marker, description = '' }: TokenEntry): string => marker || description;

/** Nothing, for any other token. `known` are Nomad's methods, since Consul records the method with the token. */
export function loginOf(
  cluster: Cluster,
  known: readonly LoginMethod[],
  token: TokenEntry,
): Login | undefined {
  if (readMarker(token)) return undefined;
  if (cluster.type === 'consul' && token.authMethod) return { token, methods: [token.authMethod], users: [] };
  if (token.expiresAt === undefined) return undefined;

  const name = fullNameOf(token);
  const issued = readIssuedMarker(name);
  if (issued)
    return {
      token,
      issued,
      methods: [`access/${issued.access}`],
      users: issued.identity.split('/').slice(-1),
    };
  if (cluster.type === 'consul') return undefined;

  // A login from before its method had a format must not pass for that of a user who is called `OIDC-sso`.
  const byDefault = methodInName(name);
  const fitting = methodsOf(known, { ...token, name }).filter(({ pieces }) => !byDefault || pieces.join(''));
  if (fitting.length === 0) return byDefault ? { token, methods: [byDefault], users: [] } : undefined;
  const users = new Set(fitting.flatMap((method) => usersIn(method, name)));
  return { token, methods: fitting.map((method) => method.name), users: [...users] };
}

export interface LoginInventory {
  readonly cluster: Cluster;
  readonly methods: readonly LoginMethod[];
  readonly logins: readonly Login[];
  /** Those of the hand-made tokens that were asked for. */
  readonly handMade: readonly TokenEntry[];
}

export async function readLogins(
  reader: Reader,
  cluster: Cluster,
  isWanted: (handMade: TokenEntry) => boolean = () => false,
): Promise<LoginInventory> {
  const client = await reader.connect(cluster);
  const methods = cluster.type === 'nomad' ? await readLoginMethods(client) : [];
  function keep(token: TokenEntry): { login?: Login; token?: TokenEntry } | undefined {
    const login = loginOf(cluster, methods, token);
    if (login) return { login };
    return !token.isBuiltIn && !readMarker(token) && isWanted(token) ? { token } : undefined;
  }
  const kept = await (cluster.type === 'nomad'
    ? listNomadEntries(client, reader.clock, keep)
    : listConsulEntries(client, await readConsulEstate(client), keep));
  return {
    cluster,
    methods,
    logins: kept.flatMap(({ login }) => login ?? []),
    handMade: kept.flatMap(({ token }) => token ?? []),
  };
}

/** Whether any value is, whole and in any case, what any of the globs stands for. With no glob, all is wanted. */
export const isAmong = (globs: readonly string[], values: readonly string[]): boolean =>
  globs.length === 0 ||
  globs.some((glob) => values.some((value) => matches(glob.toLowerCase().split('*'), value.toLowerCase())));

export const rolesOf = ({ token }: Login): readonly string[] => token.held.roles ?? [];

/** A glob with no `/` is never tried on a whole identity, or `*admin*` would choose everyone of the role `admin`. */
function isFor(globs: readonly string[], { users, issued }: Login): boolean {
  if (isAmong(globs, users)) return true;
  return (
    issued !== undefined && globs.some((glob) => glob.includes('/') && isAmong([glob], [issued.identity]))
  );
}

export const isChosen = ({ user, method, role }: LoginFilter, login: Login): boolean =>
  isFor(user, login) && isAmong(method, login.methods) && isAmong(role, rolesOf(login));

/** The command that ends what a filter chooses. */
export function revokeCommand(cluster: Cluster, filter: Partial<LoginFilter>): string {
  const flags = Object.entries(filter).flatMap(([flag, values]) =>
    values.map((value) => `--${flag} ${shellQuoted(value)}`),
  );
  return `steward logins --cluster ${cluster.name} ${flags.join(' ')} --revoke`;
}

export const listedLogin = z.object({
  cluster: z.string(),
  accessorId: z.string(),
  name: z.string(),
  user: z.string().nullable(),
  method: z.string(),
  roles: z.array(z.string()).readonly(),
  grants: z.array(z.string()).readonly(),
  createTime: z.string(),
  expirationTime: z.string().nullable(),
  /** Of an issued token: `ACCOUNT/ROLE/SESSION`, and what its caller said. */
  identity: z.string().optional(),
  reason: z.string().optional(),
});
export type ListedLogin = z.output<typeof listedLogin>;

export function describeLogin(cluster: Cluster, login: Login): ListedLogin {
  const { token, methods, users, issued } = login;
  return {
    cluster: cluster.name,
    accessorId: token.accessor,
    name: token.name,
    user: withoutTokenShapes(firstFew(users, USERS_SHOWN)) || null,
    method: methods.join(', '),
    roles: rolesOf(login),
    grants: token.grants,
    createTime: new Date(token.createdAt).toISOString(),
    expirationTime: token.expiresAt === undefined ? null : new Date(token.expiresAt).toISOString(),
    ...(issued && { identity: issued.identity, reason: withoutTokenShapes(issued.reason) }),
  };
}
