import { messageOf } from '../core/errors.ts';
import type { Spec } from '../kinds/acl-store.ts';
import { suggest } from '../values/spelling.ts';
import { resolve } from './compare.ts';
import type { NamedKind } from './kinds.ts';
import { blockedStep, changeOf, converge, isOurs, rivalFor, type AclStep, type Verdict } from './steps.ts';
import { foundOf, isTemplate, keysLinkedBy, linksOf, type Link, type Survey } from './survey.ts';

/** An object that the manifest names. */
export interface Declared {
  readonly kind: NamedKind;
  readonly name: string;
  readonly key: string;
  readonly declaration: Spec;
  /** An auth method's whole list, if it gives one. */
  readonly rules: readonly Spec[] | undefined;
}

export const declaredIn = ({ named, keyOf }: Survey): Declared[] =>
  named.flatMap((kind) =>
    Object.entries(kind.declared).map(([name, { bindingRules, ...declaration }]) => ({
      kind,
      name,
      key: keyOf(kind.name, name),
      declaration,
      rules: bindingRules?.map((rule) => ({ ...rule, authMethod: name })),
    })),
  );

export async function planDeclared(
  survey: Survey,
  { kind, name, key, declaration }: Declared,
): Promise<Verdict> {
  const subject = { kind, name, current: survey.found.get(key) };
  const block = (why: string): Verdict => ({ step: blockedStep(survey, subject, why), warnings: [] });
  const rival = rivalFor(survey, subject.current);
  if (rival) return block(`It belongs to ${rival}. Declare it in one place only.`);
  return resolve(survey.run, declaration, `${survey.owner}/${key}`).then(
    (resolved) => converge(survey, subject, resolved),
    (error: unknown) => block(messageOf(error)),
  );
}

/** Neither server checks that a binding rule names anything, and a rule that does not never binds. */
export function danglingLinks(
  survey: Survey,
  declared: ReadonlyMap<string, Declared>,
  spec: Spec | undefined,
): Link[] {
  return linksOf(spec).filter((link) => {
    const key = survey.keyOf(link.kind, link.name);
    return !isTemplate(link) && !declared.has(key) && !survey.found.has(key);
  });
}

/** Blocks a step that would make a link to nothing. One that the cluster has already is only warned about. */
export function checkLinks(survey: Survey, declared: ReadonlyMap<string, Declared>, step: AclStep): AclStep {
  const standing = new Set(keysLinkedBy(survey, step.subject.current?.spec));
  const link = danglingLinks(survey, declared, step.spec).find(
    ({ kind, name }) => !standing.has(survey.keyOf(kind, name)),
  );
  if (!link) return step;
  const known = [...declared.values(), ...survey.found.values()].filter(
    ({ kind }) => kind.name === link.kind,
  );
  const remedy = suggest(link.name, [...new Set(known.map(({ name }) => name))]);
  const blocked = `It names the ${link.kind} "${link.name}", which is neither declared nor in the cluster. ${remedy}`;
  return { ...step, change: { ...step.change, blocked } };
}

/** Nomad has one default method at most, so the old one gives that up before `heir` is written. */
export function moveDefault(survey: Survey, steps: Map<string, AclStep>): void {
  const [key, heir] = [...steps].find(([, { spec }]) => spec?.default) ?? [];
  const current = foundOf(survey, 'auth method').find(({ spec }) => spec.default);
  if (!key || !heir || !current || current.key === key) return;
  if (!steps.has(current.key) && !isOurs(survey, current)) {
    const blocked = `The default method is ${current.name}, which is not ours. Declare that one too, without \`default\`.`;
    steps.set(key, { ...heir, change: { ...heir.change, blocked } });
    return;
  }
  const subject = { kind: current.kind, name: current.name, current };
  const demotion = steps.get(current.key) ?? {
    change: changeOf(survey, subject, { fields: [{ field: 'default', before: true, after: false }] }),
    needs: [],
    subject,
    spec: {},
    write: async () => survey.demote?.(current),
  };
  steps.set(current.key, demotion);
  heir.needs.push(demotion);
}
