import { digest } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import type { BindingRule } from '../kinds/binding-rule.ts';
import type { NamedKind } from '../kinds/kind.ts';
import { readHiddenValues } from '../reconcile/hidden-values.ts';
import { mapReferences } from '../values/references.ts';
import { suggest } from '../values/spelling.ts';
import { explainDropped, wouldKeepAny } from './dropped-fields.ts';
import { isOurs, keyOf, objectsOf, otherOwnerOf, type AclInventory } from './inventory.ts';
import { isTemplate, linksOf, type Link, type Linking } from './links.ts';
import { block, stepOf, type AclObject, type AclStep } from './steps.ts';
import { planWrite, type Desired } from './write.ts';

/** An object that the manifest names. */
export interface Declared {
  readonly kind: NamedKind;
  readonly name: string;
  readonly key: string;
  readonly declaration: object;
  /** An auth method's whole list, if it gives one. */
  readonly rules: readonly BindingRule[] | undefined;
}

/** By key. */
export type Declarations = ReadonlyMap<string, Declared>;

export function declaredIn(inventory: AclInventory): Declarations {
  const all = inventory.sections.flatMap(({ kind, declarations }) =>
    Object.entries(declarations).map(([name, { bindingRules, ...declaration }]): Declared => ({
      kind,
      name,
      key: keyOf(inventory, kind, name),
      declaration,
      rules: bindingRules?.map((rule) => ({ ...rule, authMethod: name })),
    })),
  );
  return new Map(all.map((one) => [one.key, one]));
}

async function resolve({ run, owner }: AclInventory, { key, declaration }: Declared): Promise<Desired> {
  const read = await readHiddenValues(run, declaration, `${owner}/${key}`);
  const values = new Map(read.map(({ reference, value }) => [reference, value]));
  const plain = read.filter(({ isSecret }) => !isSecret).map(({ path }) => path.join('.'));
  return {
    masked: plain.length > 0 ? [...new Set(plain)] : undefined,
    spec: mapReferences(declaration, ({ reference }) => values.get(reference)),
    secrets: digest(read.map(({ version }) => version)),
  };
}

/** A step, if there is anything to do, and what the reader should know either way. */
interface DeclaredPlan {
  readonly step?: AclStep | undefined;
  readonly removal?: AclStep | undefined;
  readonly warnings: readonly string[];
}

/** What an older server dropped is sent again once the servers have been upgraded, and only then. */
async function planResolved(
  inventory: AclInventory,
  object: AclObject,
  desired: Desired,
): Promise<DeclaredPlan> {
  const { kind, name, current } = object;
  const { step, removal, ignored } = planWrite(inventory, object, desired);
  if (ignored.length === 0) return { step, removal, warnings: [] };
  if (!current?.sent || !(await wouldKeepAny(inventory, kind, ignored)))
    return { step, warnings: [`${kind.name} ${name}: ${explainDropped(kind, ignored)}`] };
  const unsent = { ...current, sent: { ...current.sent, settings: '' } };
  return { step: planWrite(inventory, { ...object, current: unsent }, desired).step, warnings: [] };
}

export async function planDeclared(inventory: AclInventory, declared: Declared): Promise<DeclaredPlan> {
  const object = { ...declared, current: inventory.objects.get(declared.key) };
  const blockedBy = (blocked: string): DeclaredPlan => ({
    step: stepOf(inventory, object, { blocked }),
    warnings: [],
  });
  const otherOwner = otherOwnerOf(inventory, object.current);
  if (otherOwner) return blockedBy(`It belongs to ${otherOwner}. Declare it in one place only.`);
  return resolve(inventory, declared).then(
    (desired) => planResolved(inventory, object, desired),
    (error: unknown) => blockedBy(messageOf(error)),
  );
}

/** Neither server checks that a binding rule names anything, and a rule that does not never binds. */
export const danglingLinks = (inventory: AclInventory, declared: Declarations, object: Linking): Link[] =>
  linksOf(inventory, object).filter(
    (link) => !isTemplate(link) && !declared.has(link.key) && !inventory.objects.has(link.key),
  );

/** Blocks a step that would make a link to nothing. One that the cluster has already is only warned about. */
export function checkLinks(inventory: AclInventory, declared: Declarations, step: AclStep): AclStep {
  const existing = new Set(linksOf(inventory, step.current).map(({ key }) => key));
  const link = danglingLinks(inventory, declared, step).find(({ key }) => !existing.has(key));
  if (!link) return step;
  const known = [...declared.values(), ...inventory.objects.values()].filter(
    ({ kind }) => kind === link.kind,
  );
  const remedy = suggest(link.name, [...new Set(known.map(({ name }) => name))]);
  return block(
    step,
    `It names the ${link.kind.name} "${link.name}", which is neither declared nor in the cluster. ${remedy}`,
  );
}

/** Where only one object may have a switch on, the one that has it turns it off before its successor is written. */
export function handOverExclusive(
  inventory: AclInventory,
  kind: NamedKind,
  steps: Map<string, AclStep>,
): void {
  if (!kind.exclusive) return;
  const { field, title, isOn, turnOff } = kind.exclusive;
  const [key, successor] =
    [...steps].find(([, step]) => step.kind === kind && step.spec && isOn(step.spec)) ?? [];
  const current = objectsOf(inventory, kind).find(({ spec }) => isOn(spec));
  if (!key || !successor || !current || current.key === key) return;
  if (!steps.has(current.key) && !isOurs(inventory, current)) {
    const why = `The ${title} is ${current.name}, which is not ours. Declare that one too, without \`${field}\`.`;
    steps.set(key, block(successor, why));
    return;
  }
  const fields = [{ field, before: true, after: false }];
  const turningOff = steps.get(current.key) ?? {
    ...stepOf(inventory, { ...current, current }, { fields }, () => turnOff(inventory, current)),
    spec: current.spec,
  };
  steps.set(current.key, turningOff);
  successor.needs.push(turningOff);
}
