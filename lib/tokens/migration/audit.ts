import * as z from 'zod';
import { secretNameOf } from '../../clients/aws/secret-arn.ts';
import type { TokenEntry } from '../../clients/token-directory.ts';
import { StewardError } from '../../core/errors.ts';
import { failureSchema, inCluster } from '../../core/failure.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Cluster, Manifest } from '../../manifest/cluster.ts';
import {
  declaredTokens,
  unscheduledCredentials,
  type DeclaredToken,
} from '../../manifest/declared-tokens.ts';
import { selectClusters } from '../../manifest/selection.ts';
import { attemptEach } from '../../run/each.ts';
import type { Run } from '../../run/run.ts';
import { classOf, directoryOf, TOKEN_CLASSES } from '../directory.ts';
import { readMarker } from '../marker.ts';

/** A function's reply holds 6 MB. */
const MAX_REPLY_BYTES = 6e6;

const auditedToken = z.object({
  cluster: z.string(),
  accessorId: z.string(),
  /** For a token of Steward's, its id in the manifest, or else its secret. */
  name: z.string(),
  class: z.enum(TOKEN_CLASSES),
  /** A declared token's `owner`, or the name of another manifest. */
  owner: z.string().nullable(),
  createTime: z.string(),
  expirationTime: z.string().nullable(),
  retireTime: z.string().nullable(),
  grants: z.array(z.string()).readonly(),
  findings: z.array(z.string()),
});
export type AuditedToken = z.output<typeof auditedToken>;

export const auditSchema = z.object({
  tokens: z.array(auditedToken),
  logins: z.array(z.object({ cluster: z.string(), method: z.string(), count: z.number() })),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});
export type Audit = z.output<typeof auditSchema>;

/** By the name of its secret. A credential is declared whether or not it is rotated. */
function declarationsIn(manifest: Manifest): Map<string, DeclaredToken> {
  const tokens = [...unscheduledCredentials(manifest), ...declaredTokens(manifest)];
  return new Map(tokens.map((one) => [secretNameOf(one.secret), one]));
}

/** A declared token may be a management token or never expire: that was reviewed in the manifest. */
function findingsOf(token: TokenEntry, isDeclared: boolean): string[] {
  const findings = {
    'never-expires': token.expiresAt === undefined && !isDeclared && !token.isBuiltIn,
    management: token.isManagement && !isDeclared,
    'policy-gone': token.hasLostGrant,
  };
  return Object.entries(findings).flatMap(([finding, holds]) => (holds ? finding : []));
}

const iso = (time: number | undefined): string | null =>
  time === undefined ? null : new Date(time).toISOString();

async function auditCluster(run: Run, cluster: Cluster): Promise<Pick<Audit, 'tokens' | 'logins'>> {
  const declarations = declarationsIn(run.manifest);

  /** Of a login's token, only its method is kept. */
  function keep(token: TokenEntry): AuditedToken | string | undefined {
    const tokenClass = classOf(run, token);
    if (tokenClass === 'login') return token.authMethod;
    const marked = readMarker(token);
    const declared = marked && tokenClass === 'ours' ? declarations.get(marked.secret.name) : undefined;
    return {
      cluster: cluster.name,
      accessorId: token.accessor,
      name: declared?.id ?? marked?.secret.name ?? token.name,
      class: tokenClass,
      owner: (tokenClass === 'ours' ? declared?.spec.owner : marked?.manifest) ?? null,
      createTime: new Date(token.createdAt).toISOString(),
      expirationTime: iso(token.expiresAt),
      retireTime: iso(token.retiredAt),
      grants: token.grants,
      findings: findingsOf(token, declared !== undefined),
    };
  }

  const kept = await (await directoryOf(run, cluster)).list(keep);
  const methods = groupBy(kept.filter((one) => typeof one === 'string').toSorted(), (method) => method);
  const rank = (token: AuditedToken): number => TOKEN_CLASSES.indexOf(token.class);
  return {
    tokens: kept
      .filter((one) => typeof one !== 'string')
      .toSorted((a, b) => rank(a) - rank(b) || Date.parse(a.createTime) - Date.parse(b.createTime)),
    logins: [...methods].map(([method, { length }]) => ({ cluster: cluster.name, method, count: length })),
  };
}

/** Lists every token of each cluster, hand-made ones first and the oldest on top. Writes nothing. */
export async function audit(run: Run, cluster: string | undefined): Promise<Audit> {
  const { results, failures } = await attemptEach(
    run,
    selectClusters(run.manifest, cluster),
    inCluster,
    (one) => auditCluster(run, one),
  );
  return {
    tokens: results.flatMap(({ tokens }) => tokens),
    logins: results.flatMap(({ logins }) => logins),
    warnings: [],
    failures,
  };
}

export function withinReplyLimit(result: Audit): Audit {
  if (Buffer.byteLength(JSON.stringify(result)) < MAX_REPLY_BYTES) return result;
  throw new StewardError('too-many', `${result.tokens.length} tokens do not fit in a function's reply`, {
    remedy: 'Audit one cluster with --cluster, or drop --remote.',
  });
}
