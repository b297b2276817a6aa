import * as z from 'zod';
import { matches } from '../../access/policies/rule.ts';
import { parseDuration } from '../../values/durations.ts';
import type { HttpReader } from '../http/client.ts';
import { listOf } from '../http/reply.ts';
import { path, tolerate } from '../http/request.ts';
import type { TokenEntry } from '../token-directory.ts';

const DEFAULT_FORMAT = '${auth_method_type}-${auth_method_name}';

const method = z
  .object({
    Name: z.string(),
    Type: z.string(),
    TokenNameFormat: z.string().optional(),
    MaxTokenTTL: z.string(),
  })
  .transform(({ Name, Type, TokenNameFormat, MaxTokenTTL }) => ({
    name: Name,
    lifetime: parseDuration(MaxTokenTTL),
    /** The fixed text of its tokens' names, around each claim. */
    pieces: (TokenNameFormat || DEFAULT_FORMAT)
      .replaceAll('${auth_method_type}', Type)
      .replaceAll('${auth_method_name}', Name)
      .split(/\$\{[^}]*\}/),
  }));

/** Whether a token is named as logins are by default. That can be told even once its method is gone. */
export const hasLoginName = ({ name }: Pick<TokenEntry, 'name'>): boolean =>
  /^(OIDC|JWT)-[A-Za-z0-9-]+$/.test(name);

/**
 * Nomad does not record which method made a token. A login's token expires, and has the name that its method gives.
 * Where claims are part of that name, almost any would fit, so it must have the method's lifetime too.
 */
export async function loginRecogniser(
  nomad: HttpReader,
): Promise<(token: Pick<TokenEntry, 'name' | 'createdAt' | 'expiresAt'>) => string | undefined> {
  const names = await nomad.get('/v1/acl/auth-methods', listOf(z.object({ Name: z.string() })));
  const read = await Promise.all(
    names.map(({ Name }) => nomad.get(path`/v1/acl/auth-method/${Name}`, method).catch(tolerate(404))),
  );
  // The most specific first.
  const methods = read
    .flatMap((one) => one ?? [])
    .toSorted((a, b) => b.pieces.join('').length - a.pieces.join('').length);
  return ({ name, createdAt, expiresAt }) => {
    if (expiresAt === undefined) return undefined;
    return methods.find(({ pieces, lifetime }) =>
      pieces.length === 1 ? name === pieces[0] : expiresAt - createdAt === lifetime && matches(pieces, name),
    )?.name;
  };
}
