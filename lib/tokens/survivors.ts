import type { IssuedToken } from '../clients/issuer.ts';
import { asCredential } from '../core/wording.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { inAws } from '../values/references.ts';

/** A token that still works, although Steward has no more use for it. */
export type Survivor = Pick<IssuedToken, 'accessor' | 'tenancy'> & { readonly cluster: Cluster };

/** The command that ends a token. Whoever acts with a token of their own needs no `steward exec`. */
export function deleteCommand({ cluster, accessor, tenancy }: Survivor): string {
  const flags = Object.entries(cluster.type === 'nomad' ? { region: cluster.region } : tenancy)
    .filter(([, value]) => value && value !== 'default')
    .map(([flag, value]) => `-${flag}=${value}`);
  const token = cluster.type === 'nomad' ? accessor : `-id ${accessor}`;
  const command = [`${cluster.type} acl token delete`, ...flags, token].join(' ');
  return inAws(cluster.credential) ? asCredential(cluster.name, command) : command;
}

/** No survivor is silent (O5, O7): a warning that ends with the command for each, or none if there is none. */
export const warnOfSurvivors = (introduction: string, survivors: readonly Survivor[]): string[] =>
  survivors.length > 0
    ? [`${introduction} ${survivors.map((one) => `\`${deleteCommand(one)}\``).join(', ')}.`]
    : [];

/** Steward never revokes a token that a person gave it (T6). */
export function adviceOnHandMadeToken({ name, type }: Cluster): string {
  const advice = `The token that you gave Steward for ${name} stays valid. Delete it once nothing else needs it.`;
  if (type === 'nomad') return advice;
  return `${advice} If it is in the servers' configuration (acl.tokens.initial_management or master), remove it there too: a new leader recreates it.`;
}
