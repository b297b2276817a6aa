import { StewardError } from '../core/errors.ts';
import { groupBy } from '../core/group-by.ts';
import { Sensitive } from '../core/sensitive.ts';
import type { Spec } from '../kinds/acl-store.ts';
import { grantOf } from '../kinds/auth-methods.ts';
import { isUnset } from '../kinds/go-struct.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { isBuiltInPolicy } from '../manifest/consul-acl.ts';
import type { Run } from '../run/run.ts';
import { rivalFor } from './steps.ts';
import { foundOf, methodKeyOf, readInFull, takeSurvey, type Found, type Survey } from './survey.ts';

function isBuiltIn({ cluster }: Survey, { kind, name }: Found): boolean {
  if (kind.name === 'namespace') return name === 'default';
  if (kind.name === 'node pool') return name === 'default' || name === 'all';
  return cluster.type === 'consul' && kind.name === 'policy' && isBuiltInPolicy(name);
}

type Refer = (key: string) => object | undefined;

function valueAsWritten(key: string, value: unknown, refer: Refer): unknown {
  if (value instanceof Sensitive) return refer(key);
  if (Array.isArray(value)) return value.map((item) => valueAsWritten(key, item, refer));
  return typeof value === 'object' && value !== null ? asWritten(value, refer) : value;
}

/** As a person would write it: with nothing that is unset, and with what `refer` gives in place of each secret. */
export function asWritten(keys: object, refer: Refer): Spec {
  const entries = Object.entries(keys).map(
    ([key, value]) => [key, valueAsWritten(key, value, refer)] as const,
  );
  return Object.fromEntries(entries.filter(([, value]) => value === '' || !isUnset(value)));
}

function listOfRules(rules: readonly Found[]): Spec[] {
  const twins = groupBy(
    rules.toSorted((a, b) => a.created - b.created),
    ({ spec }) => grantOf(spec),
  );
  return [...twins.values()].map(([oldest]) => {
    const { authMethod: _method, description, ...rule } = oldest?.spec ?? {};
    return description ? { description, ...rule } : rule;
  });
}

/** The manifest keys that declare the ACL objects which a cluster holds now. */
export async function importAcl(
  run: Run,
  cluster: Cluster,
): Promise<Record<string, Record<string, unknown>>> {
  const survey = await takeSurvey(run, cluster);
  const { failures } = await readInFull(survey, [...survey.found.values()]);
  // A manifest that lacked one of a method's rules would delete it.
  if (failures[0]) throw new StewardError(failures[0].code, failures[0].message);
  const rules = groupBy(foundOf(survey, 'binding rule'), ({ spec }) => methodKeyOf(survey, spec));

  function declarationOf({ kind, name, key, spec }: Found): unknown {
    const secret = `${run.manifest.name}/${cluster.name}/auth-methods/${name}`;
    function refer(field: string): object {
      run.log.warn(
        `${cluster.name}: ${kind.name} ${name} has a secret. Store it as "${field}" in the JSON secret ${secret}, or change that reference.`,
      );
      return { secret, field };
    }
    const { description, ...rest } = spec;
    const settings = asWritten(description ? spec : rest, refer);
    if (kind.name === 'policy') return { ...settings, rules: spec.rules ?? '' };
    if (kind.name !== 'auth method') return settings;
    return { ...settings, bindingRules: listOfRules(rules.get(key) ?? []) };
  }

  const rivals = new Set<string>();
  const sections = survey.named.map(({ name: kind, manifestKey }) => {
    const objects = foundOf(survey, kind).filter((object) => {
      const rival = rivalFor(survey, object);
      if (rival) rivals.add(rival);
      return !rival && !isBuiltIn(survey, object);
    });
    const sorted = objects.toSorted((a, b) => a.name.localeCompare(b.name, 'en'));
    return [
      manifestKey,
      Object.fromEntries(sorted.map((object) => [object.name, declarationOf(object)])),
    ] as const;
  });
  for (const rival of rivals)
    run.log.warn(
      `${cluster.name}: what belongs to ${rival} is left out. To include it, import with that manifest.`,
    );
  return Object.fromEntries(sections);
}
