import { groupBy } from '../core/group-by.ts';
import type { Spec } from '../kinds/acl-store.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { ruleName } from './binding-rules.ts';
import type { KindName } from './kinds.ts';
import { deletion, gate, type AclStep } from './steps.ts';
import { keysLinkedBy, type Found, type Survey } from './survey.ts';

/** Each before what it may refer to. */
const PRUNING_ORDER: readonly KindName[] = ['binding rule', 'auth method', 'role', 'policy'];
const USERS_NAMED = 3;

interface Use {
  readonly key: string;
  readonly user: string;
  /** For a user that may be pruned itself. */
  readonly object?: Found | undefined;
}

const nameOf = ({ kind, name, spec }: Found): string =>
  kind.name === 'binding rule' ? ruleName(spec) : name;

/** Every reference that will stand once `steps` are made. */
async function usesAfter(survey: Survey, steps: readonly AclStep[]): Promise<Use[]> {
  const { run, cluster, found, keyOf } = survey;
  const by = (user: string, spec: Spec | undefined, object?: Found): Use[] =>
    keysLinkedBy(survey, spec).map((key) => ({ key, user, object }));
  const replaced = new Set(steps.map(({ subject }) => subject.current?.key));
  const standing = [...found.values()].filter(({ key }) => !replaced.has(key));
  const roleKeys = new Map([...found.values()].map(({ id, key }) => [id, key]));
  const tokens = declaredTokens(run.manifest).filter((token) => token.cluster.name === cluster.name);
  return [
    ...standing.flatMap((object) => by(`${object.kind.name} ${nameOf(object)}`, object.spec, object)),
    ...steps.flatMap(({ subject, spec }) => by(`${subject.kind.name} ${subject.name}`, spec)),
    ...tokens.flatMap(({ id, spec }) =>
      [...keysLinkedBy(survey, spec), ...spec.roles.map((role) => keyOf('role', role))].map((key) => ({
        key,
        user: `the declared token ${id}`,
      })),
    ),
    ...(await survey.holders()).flatMap((holder) =>
      [...keysLinkedBy(survey, { ...holder }), ...holder.roleIds.flatMap((id) => roleKeys.get(id) ?? [])].map(
        (key) => ({ key, user: `token ${holder.accessor}` }),
      ),
    ),
  ];
}

function stillUsed(uses: readonly Use[]): string | undefined {
  if (uses.length === 0) return undefined;
  const named = uses.slice(0, USERS_NAMED).map(({ user }) => user);
  const more = uses.length > USERS_NAMED ? ` and ${uses.length - USERS_NAMED} more` : '';
  return `It is still used by ${named.join(', ')}${more}. End that use, or declare it again.`;
}

/** Deletes what is ours and undeclared, once all of `steps` have succeeded, and never what is still used (A3). */
export async function planPruning(
  survey: Survey,
  undeclared: readonly Found[],
  steps: readonly AclStep[],
): Promise<AclStep[]> {
  if (undeclared.length === 0) return [];
  const uses = groupBy(await usesAfter(survey, steps), ({ key }) => key);
  const written = steps[0] ? [gate(steps[0], steps)] : [];
  const planned = new Map<string | undefined, AclStep>();
  for (const object of PRUNING_ORDER.flatMap((name) => undeclared.filter(({ kind }) => kind.name === name))) {
    const users = (uses.get(object.key) ?? []).map((use) => ({ ...use, step: planned.get(use.object?.key) }));
    const staying = users.filter(({ step }) => !step || step.change.blocked);
    const step = deletion(survey, object, nameOf(object), stillUsed(staying));
    step.needs.push(...written, ...users.flatMap((user) => user.step ?? []));
    planned.set(object.key, step);
  }
  return [...planned.values()];
}
