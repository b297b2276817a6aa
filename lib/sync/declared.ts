import { digest } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import type { BindingRule } from '../kinds/binding-rule.ts';
import type { NamedKind } from '../kinds/kind.ts';
import { readHiddenValues } from '../reconcile/hidden-values.ts';
import { mapReferences } from '../values/references.ts';
import { explainDropped, wouldKeepAny } from './dropped-fields.ts';
import { keyOf, otherOwnerOf, type AclInventory } from './inventory.ts';
import { stepOf, type AclObject, type AclStep } from './steps.ts';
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
