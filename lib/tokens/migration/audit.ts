import * as z from 'zod';
import { judgeTakingOver, type Verdict } from '../../access/verdict.ts';
import type { TokenEntry } from '../../clients/token-directory.ts';
import { failureSchema, inCluster } from '../../core/failure.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { selectClusters } from '../../manifest/selection.ts';
import { attemptEach } from '../../run/each.ts';
import type { Run } from '../../run/run.ts';
import { readAccessObjects } from '../../sync/access-objects.ts';
import { classOf, TOKEN_CLASSES } from '../directory.ts';
import { identifier, readHoldings } from '../holdings.ts';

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
  /** The policies, roles and auth methods that no manifest owns. */
  unowned: z.array(z.object({ cluster: z.string(), kind: z.string(), name: z.string() })).default([]),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});
export type Audit = z.output<typeof auditSchema>;

/** A declared token may be a management token or never expire: that was reviewed in the manifest. */
function findingsOf(token: TokenEntry, isDeclared: boolean, takesOver: Verdict['answer']): string[] {
  const findings = {
    'never-expires': token.expiresAt === undefined && !isDeclared && !token.isBuiltIn,
    management: takesOver === 'yes' && !isDeclared,
    'cannot-judge': takesOver === 'cannot judge' && !isDeclared,
    'policy-gone': token.hasLostGrant,
  };
  return Object.entries(findings).flatMap(([finding, holds]) => (holds ? finding : []));
}

const iso = (time: number | undefined): string | null =>
  time === undefined ? null : new Date(time).toISOString();

async function auditCluster(
  run: Run,
  cluster: Cluster,
): Promise<Pick<Audit, 'tokens' | 'logins' | 'unowned'>> {
  const [{ estate, list }, objects] = await Promise.all([
    readHoldings(run, cluster),
    readAccessObjects(run, cluster),
  ]);
  const [identify, canTakeOver] = [identifier(run.manifest), judgeTakingOver(estate)];

  /** Of a login's token, only its method is kept. */
  function keep(token: TokenEntry): AuditedToken | string | undefined {
    const tokenClass = classOf(run, token);
    if (tokenClass === 'login') return token.authMethod;
    const { name, declared, minter } = identify(token);
    return {
      cluster: cluster.name,
      accessorId: token.accessor,
      name,
      class: tokenClass,
      owner: (tokenClass === 'ours' ? declared?.spec.owner : minter) ?? null,
      createTime: new Date(token.createdAt).toISOString(),
      expirationTime: iso(token.expiresAt),
      retireTime: iso(token.retiredAt),
      grants: token.grants,
      findings: findingsOf(token, declared !== undefined, canTakeOver(token.held)),
    };
  }

  const kept = await list(keep);
  const methods = groupBy(kept.filter((one) => typeof one === 'string').toSorted(), (method) => method);
  const rank = (token: AuditedToken): number => TOKEN_CLASSES.indexOf(token.class);
  return {
    tokens: kept
      .filter((one) => typeof one !== 'string')
      .toSorted((a, b) => rank(a) - rank(b) || Date.parse(a.createTime) - Date.parse(b.createTime)),
    logins: [...methods].map(([method, { length }]) => ({ cluster: cluster.name, method, count: length })),
    unowned: objects.flatMap(({ owner, kind, name }) =>
      owner ? [] : { cluster: cluster.name, kind: kind.name, name },
    ),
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
    unowned: results.flatMap(({ unowned }) => unowned),
    warnings: [],
    failures,
  };
}
