import { isEmpty } from '../core/empty.ts';
import { throwIfFailed } from '../core/failure.ts';
import { distinct } from '../core/group-by.ts';
import { Sensitive } from '../core/sensitive.ts';
import { grantOf, type BindingRule } from '../kinds/binding-rule.ts';
import { oldestFirst } from '../kinds/collection.ts';
import type { Existing } from '../kinds/kind.ts';
import { UnknownSetting } from '../kinds/unknown-settings.ts';
import type { Section } from '../manifest/acl.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reader } from '../run/run.ts';
import { unknownSettingsOf } from './compare.ts';
import { declarationsOf } from './declared.ts';
import { objectsOf, readInFull, readInventory, rulesByMethod } from './inventory.ts';
import { otherOwnerOf } from './ownership/owners.ts';

type Refer = (key: string) => object | undefined;

function valueAsWritten(key: string, value: unknown, refer: Refer, keepsEmpty: boolean): unknown {
  if (value instanceof UnknownSetting) return undefined;
  if (value instanceof Sensitive) return refer(key);
  if (Array.isArray(value)) return value.map((item) => valueAsWritten(key, item, refer, keepsEmpty));
  return typeof value === 'object' && value !== null ? asWritten(value, refer, keepsEmpty) : value;
}

/** As a person would write it: with nothing that is empty, and with what `refer` gives in place of each secret. */
export function asWritten(keys: object, refer: Refer, keepsEmpty = false): object {
  const entries = Object.entries(keys).map(
    ([key, value]) => [key, valueAsWritten(key, value, refer, keepsEmpty)] as const,
  );
  return Object.fromEntries(entries.filter(([, value]) => keepsEmpty || value === '' || !isEmpty(value)));
}

function listOfRules(rules: readonly Existing<BindingRule>[]): object[] {
  const specs = rules.toSorted(oldestFirst).map(({ spec }) => ({ ...spec, authMethod: undefined }));
  // An empty selector is spelt out, since a rule that gives full control is refused without one.
  return distinct(specs, grantOf).map((spec) => ({ selector: '', ...asWritten(spec, () => undefined) }));
}

/** The manifest keys that declare the ACL objects which a cluster holds now. */
export async function importAcl(
  reader: Reader,
  cluster: Cluster,
): Promise<Record<string, Record<string, unknown>>> {
  const inventory = await readInventory(reader, declarationsOf(reader.manifest, cluster), { isImport: true });
  // A manifest that lacked one of a method's rules would delete it.
  throwIfFailed(await readInFull(reader, inventory, [...inventory.objects.values()]));
  const rules = rulesByMethod(inventory);

  /** Nothing, for an object that the cluster took and a manifest would not. */
  function declarationOf(
    { key: section, schema, kind }: Section,
    { name, key, spec }: Existing,
  ): object | undefined {
    const warn = (text: string): void => reader.log.warn(`${cluster.name}: ${kind.name} ${name} ${text}`);
    const folder = section.replaceAll(/[A-Z]/g, '-$&').toLowerCase();
    const secret = `${inventory.owner}/${folder}/${name}`;
    const secretFields: string[] = [];
    const refer: Refer = (field) => {
      secretFields.push(field);
      return { secret, field };
    };
    const settings = asWritten(kind.imported?.(spec) ?? spec, refer, kind.importsEmptyValues);
    const declaration = kind.rules
      ? { ...settings, bindingRules: listOfRules(rules.get(key) ?? []) }
      : settings;

    const [fault] = schema.safeParse({ [name]: declaration }).error?.issues ?? [];
    if (fault) {
      warn(
        `is left out, since a manifest cannot declare it as it is. ${fault.path.join('.')}: ${fault.message}`,
      );
      return undefined;
    }
    for (const field of secretFields)
      warn(`has a secret. Store it as "${field}" in the JSON secret ${secret}, or change that reference.`);
    for (const field of unknownSettingsOf(spec).keys())
      warn(
        `has the setting \`${field}\`, for which a manifest has no key. A plan shows when it would be dropped.`,
      );
    return declaration;
  }

  const otherOwners = new Set<string>();
  const keys: Record<string, Record<string, unknown>> = {};
  for (const section of inventory.sections.filter(({ kind }) => kind.isImported !== false)) {
    const declarations = new Map<string, object>();
    for (const object of objectsOf(inventory, section.kind).toSorted((a, b) =>
      a.name.localeCompare(b.name, 'en'),
    )) {
      const otherOwner = otherOwnerOf(inventory, object);
      if (otherOwner) otherOwners.add(otherOwner);
      if (otherOwner || section.kind.isBuiltIn?.(object.name)) continue;
      const declaration = declarationOf(section, object);
      if (declaration) declarations.set(object.name, declaration);
    }
    keys[section.key] = Object.fromEntries(declarations);
  }
  for (const owner of otherOwners)
    reader.log.warn(
      `${cluster.name}: what belongs to ${owner} is left out. To include it, import with that manifest.`,
    );
  return keys;
}
