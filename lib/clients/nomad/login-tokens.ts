import * as z from 'zod';
import { matches } from '../../access/policies/rule.ts';
import { parseDuration } from '../../values/durations.ts';
import type { HttpReader } from '../http/client.ts';
import { timestamp } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import type { TokenEntry } from '../token-directory.ts';
import { listNames } from './names.ts';

const DEFAULT_FORMAT = '${auth_method_type}-${auth_method_name}';
const VARIABLE = /\$\{[^}]*\}/g;

const method = z
  .object({
    Name: z.string(),
    Type: z.string(),
    TokenNameFormat: z.string().optional(),
    MaxTokenTTL: z.string(),
    CreateTime: timestamp,
    ModifyTime: timestamp,
    Config: z.object({ ClaimMappings: z.record(z.string(), z.string()).nullish() }).nullish(),
  })
  .transform((wire) => {
    const format = (wire.TokenNameFormat || DEFAULT_FORMAT)
      .replaceAll(/\$\{\s*auth_method_type\s*\}/g, wire.Type)
      .replaceAll(/\$\{\s*auth_method_name\s*\}/g, wire.Name);
    return {
      name: wire.Name,
      lifetime: parseDuration(wire.MaxTokenTTL),
      createdAt: wire.CreateTime,
      changedAt: wire.ModifyTime,
      /** The fixed text of its tokens' names, around each variable. */
      pieces: format.split(VARIABLE),
      /** Those variables, each as `user` for `${value.user}`. */
      variables: (format.match(VARIABLE) ?? []).map((one) => one.replaceAll(/^\$\{\s*value\.|\s*\}$/g, '')),
      /** From a claim to its variable. */
      claimMappings: wire.Config?.ClaimMappings ?? {},
    };
  });

export type LoginMethod = z.output<typeof method>;
type Candidate = Pick<TokenEntry, 'name' | 'createdAt' | 'expiresAt'>;

/** The method in a token's name, if it is named as logins are by default. That can be told even once the method is gone. */
export const methodInName = (name: string): string | undefined =>
  /^(?:OIDC|JWT)-([A-Za-z0-9-]+)$/.exec(name)?.[1];

export const hasLoginName = ({ name }: Pick<TokenEntry, 'name'>): boolean => methodInName(name) !== undefined;

export async function readLoginMethods(nomad: HttpReader): Promise<LoginMethod[]> {
  const names = await listNames(nomad, '/v1/acl/auth-methods');
  const read = await Promise.all(
    names.map((name) => nomad.get(path`/v1/acl/auth-method/${name}`, method).catch(tolerate(404))),
  );
  return read.flatMap((one) => one ?? []);
}

const fixedLength = ({ pieces }: LoginMethod): number => pieces.join('').length;

/**
 * Nomad does not record which method made a token. A login's token expires, and has the name that its method gives.
 * Where claims are part of that name, almost any would fit, so it must have the method's lifetime too. The lifetime
 * before the method's last change is unknown, and there the name's fixed text has to do.
 */
function couldHaveMade(one: LoginMethod, { name, createdAt, expiresAt }: Candidate): boolean {
  if (expiresAt === undefined || !matches(one.pieces, name)) return false;
  if (one.variables.length === 0 || expiresAt - createdAt === one.lifetime) return true;
  return fixedLength(one) > 0 && one.createdAt <= createdAt && createdAt < one.changedAt;
}

/** The methods that fit a token best. There are several only if they name their tokens alike. */
export function methodsOf(methods: readonly LoginMethod[], token: Candidate): LoginMethod[] {
  const fitting = methods.filter((one) => couldHaveMade(one, token));
  const longest = Math.max(...fitting.map(fixedLength));
  return fitting.filter((one) => fixedLength(one) === longest);
}

export async function loginRecogniser(nomad: HttpReader): Promise<(token: Candidate) => string | undefined> {
  const methods = await readLoginMethods(nomad);
  return (token) => methodsOf(methods, token)[0]?.name;
}
