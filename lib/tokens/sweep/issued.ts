// Ends the short tokens that the manifest would no longer issue.

import type { Cluster, Manifest } from '../../manifest/cluster.ts';
import { accessOf } from '../../manifest/declared-access.ts';
import type { Scope } from '../../reconcile/plan.ts';
import { admits } from '../../values/aws-roles.ts';
import {
  asIssued,
  deploymentTag,
  issuedTag,
  revokeIssued,
  type EndReason,
  type ShortToken,
} from '../issued.ts';
import { grantsOf } from '../issuers.ts';
import { ISSUED_TOKEN, STATE, type TokenStep } from '../step.ts';
import type { TokenInventory } from './inventory.ts';

/** An entry that only gains a grant ends nobody's token, since they may be in the middle of an incident. */
export function whyEnd(cluster: Cluster | undefined, token: ShortToken, now: number): EndReason | undefined {
  const entry = accessOf(cluster).find(({ key }) => key === token.access);
  if (!entry) return 'undeclared';
  if (!admits(entry.awsRoles, token.identity)) return 'role-removed';
  const declared = grantsOf(entry);
  if (token.grants.some((grant) => !declared.includes(grant))) return 'grant-removed';
  return now >= token.createdAt + entry.spec.expirationTtl ? 'past-max-ttl' : undefined;
}

export const issuedEndingStep = (cluster: Cluster, token: ShortToken, reason: EndReason): TokenStep => ({
  change: {
    cluster: cluster.name,
    kind: ISSUED_TOKEN,
    name: `${token.access} for ${token.identity}`,
    action: 'delete',
    fields: [
      { field: 'accessorId', before: token.accessor },
      { field: STATE, before: reason },
    ],
  },
  needs: [],
  write: (run) => revokeIssued(run, cluster, token, reason),
});

export function planIssued(
  manifest: Manifest,
  scope: Scope,
  { cluster, here, unmarked }: Pick<TokenInventory, 'cluster' | 'here' | 'unmarked'>,
  now: number,
): TokenStep[] {
  if (!here) return [];
  const isOurs = (token: ShortToken): boolean =>
    token.manifest === manifest.name && (token.tag ?? '').startsWith(deploymentTag(here));
  const isKept = !scope.prune && cluster.prune === false;
  const left =
    'The cluster has `prune: false`, so it lasts until it expires. `steward apply --prune` ends it.';

  return unmarked.flatMap((listed): TokenStep[] => {
    const token = asIssued(listed);
    // Nomad lists an expired token until it collects it.
    if (!token || !isOurs(token) || token.expiresAt <= now) return [];
    const issuer = [cluster, ...manifest.clusters].find((one) => issuedTag(here, one) === token.tag);
    const reason = (issuer ?? cluster) === cluster && whyEnd(issuer, token, now);
    if (!reason) return [];
    const step = issuedEndingStep(cluster, token, reason);
    return [isKept ? { ...step, change: { ...step.change, left, grantsAccess: true } } : step];
  });
}
