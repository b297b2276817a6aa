import { asCredential } from '../core/wording.ts';
import { addressOf, grantsAccess, keyOf, type Existing } from '../kinds/kind.ts';
import { isListed } from '../manifest/acl.ts';
import { nearest } from '../values/spelling.ts';
import { methodKeyOf } from './binding-rules/methods.ts';
import type { Inventory } from './inventory.ts';
import type { AclStep } from './steps.ts';

/** What becomes of an object, or a part of one, that is ours and no longer declared. */

/** A method takes its rules with it. */
export function isDisowned(inventory: Inventory, { kind, name, spec }: Existing): boolean {
  const method = kind === inventory.rules ? inventory.objects.get(methodKeyOf(inventory, spec)) : undefined;
  return (
    isListed(inventory.cluster.disown, kind, name) || (method !== undefined && isDisowned(inventory, method))
  );
}

/** Whether what was adopted lately is let go of. Only a person's --prune deletes it (R2). */
export const sparesAdopted = ({ scope, cluster }: Inventory): boolean =>
  !scope.prune && cluster.prune !== false;

export const sparedWarnings = (inventory: Inventory, steps: readonly AclStep[]): string[] =>
  steps
    .filter(({ isDisowning, current }) => isDisowning && current && !isDisowned(inventory, current))
    .map(
      ({ kind, name }) =>
        `${kind.name} ${name} was adopted less than a day ago, so it is disowned, and goes on working as it did before. To end it, apply this change with --prune. Once it is disowned, declare it again first.`,
    );

/** Why it stays, if it does by design, and how to end that. */
export function whyLeft(
  { scope, cluster }: Inventory,
  { kind, name }: Existing,
  isPart = false,
): string | undefined {
  const disown = `add \`${addressOf(kind, name)}\` to \`disown\``;
  if (kind.category === 'permanent') {
    const command = kind.deleteCommand?.(name);
    if (!command) return `Its settings stay as they are. To stop listing it, ${disown}.`;
    return `Steward never deletes a ${kind.name}. Run \`${asCredential(cluster.name, command)}\`, or ${disown} to keep it.`;
  }
  if (scope.prune || (cluster.prune ?? grantsAccess(kind, name))) return undefined;
  const cause = cluster.prune === false ? 'The cluster has `prune: false`.' : 'Data stays by default.';
  return `${cause} Delete it with \`steward apply --prune\`${isPart ? '' : `, or ${disown} to keep it`}.`;
}

/** A slip in `disown` must not delete the very object that it was written to keep. */
export function suspectSlip({ cluster, objects }: Inventory, { kind, name }: Existing): string | undefined {
  const prefix = addressOf(kind, '');
  const unmatched = (cluster.disown ?? [])
    .filter((entry) => entry.startsWith(prefix))
    .map((entry) => entry.slice(prefix.length))
    .filter((written) => !objects.has(keyOf(kind, written)));
  const meant = nearest(name, unmatched);
  return (
    meant &&
    `\`disown\` names ${prefix}${meant}, which does not exist, and may mean this one. Correct that entry, or remove it.`
  );
}
