import { listConsulTokens } from '../clients/consul/live-tokens.ts';
import type { LiveToken } from '../clients/live-token.ts';
import { listNomadTokens } from '../clients/nomad/live-tokens.ts';
import { groupBy } from '../core/group-by.ts';
import type { TokenLinks } from '../kinds/kind.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { displayName } from './binding-rules.ts';
import { keyOf, type AclInventory, type Existing } from './inventory.ts';
import { linksOf, type Linking } from './links.ts';
import { barrier, block, planDeletion, type AclStep } from './steps.ts';

const USERS_NAMED = 3;

interface Use {
  readonly key: string;
  readonly user: string;
  /** For a user that may be pruned itself. */
  readonly userKey?: string | undefined;
}

/** Steward cannot resolve a bind name such as `${value.team}`, so it does not protect a role from pruning. */
function usesByObjects(inventory: AclInventory, steps: readonly AclStep[]): Use[] {
  const by = (object: Linking, name: string, userKey?: string): Use[] =>
    linksOf(inventory, object).map(({ key }) => ({ key, user: `${object.kind.name} ${name}`, userKey }));
  const replaced = new Set(steps.map(({ current }) => current?.key));
  const untouched = [...inventory.objects.values()].filter(({ key }) => !replaced.has(key));
  return [
    ...untouched.flatMap((object) => by(object, displayName(inventory, object), object.key)),
    ...steps.flatMap((step) => by(step, step.name)),
  ];
}

/** A cluster may have 100,000 tokens, so only their uses of `undeclared` are kept. */
async function usesByTokens(inventory: AclInventory, undeclared: readonly Existing[]): Promise<Use[]> {
  const { run, cluster, client, sections, objects } = inventory;
  const keysById = new Map(
    [...objects.values()].map(({ kind, id, key }) => [keyOf(inventory, kind, id), key]),
  );
  const by = (token: TokenLinks, user: string): Use[] =>
    sections
      .flatMap(({ kind }) =>
        kind.pruning === 'never'
          ? []
          : kind.pruning.heldBy(token).map((name) => keyOf(inventory, kind, name)),
      )
      .map((key) => ({ key: keysById.get(key) ?? key, user }));
  const declared = declaredTokens({ ...run.manifest, clusters: [cluster] });
  const undeclaredKeys = new Set(undeclared.map(({ key }) => key));
  const keep = (token: LiveToken): Use[] | undefined => {
    const uses = by(token, `token ${token.accessor}`).filter(({ key }) => undeclaredKeys.has(key));
    return uses.length > 0 ? uses : undefined;
  };
  const live = await (cluster.type === 'nomad'
    ? listNomadTokens(client, run.clock.now(), keep)
    : listConsulTokens(client, keep));
  return [...declared.flatMap(({ id, spec }) => by(spec, `the declared token ${id}`)), ...live.flat()];
}

function stillUsed(uses: readonly Use[]): string | undefined {
  if (uses.length === 0) return undefined;
  const named = uses.slice(0, USERS_NAMED).map(({ user }) => user);
  const more = uses.length > USERS_NAMED ? ` and ${uses.length - USERS_NAMED} more` : '';
  return `It is still used by ${named.join(', ')}${more}. End that use, or declare it again.`;
}

/** Deletes what is ours and undeclared, once all of `steps` have succeeded, and never what is still used (A3). */
export async function planPruning(
  inventory: AclInventory,
  undeclared: readonly Existing[],
  steps: readonly AclStep[],
): Promise<AclStep[]> {
  if (undeclared.length === 0) return [];
  const uses = groupBy(
    [...usesByObjects(inventory, steps), ...(await usesByTokens(inventory, undeclared))],
    ({ key }) => key,
  );
  const allWritten = steps[0] ? [barrier(steps[0], steps)] : [];
  // Each before what it may refer to.
  const kinds = [...inventory.sections.map(({ kind }) => kind), inventory.rules].toReversed();
  const planned = new Map<string | undefined, AclStep>();
  for (const object of kinds.flatMap((kind) => undeclared.filter((one) => one.kind === kind))) {
    const users = (uses.get(object.key) ?? []).map((use) => ({ ...use, step: planned.get(use.userKey) }));
    const staying = users.filter(({ step }) => !step || step.change.blocked);
    const step = block(planDeletion(inventory, object, displayName(inventory, object)), stillUsed(staying));
    step.needs.push(...allWritten, ...users.flatMap((user) => user.step ?? []));
    planned.set(object.key, step);
  }
  return [...planned.values()];
}
