import { checkSelector } from '../../access/selectors/check.ts';
import { fullIdentityOf } from '../../access/selectors/identity.ts';
import { parseSelector } from '../../access/selectors/parse.ts';
import { SelectorError } from '../../access/selectors/syntax.ts';
import type { Cluster, Manifest } from '../cluster.ts';
import { isMapping, type Path } from './place.ts';

/** A slip in a selector can let everyone in, and the servers find few of them. So they are looked for on loading. */

type Method = Cluster['authMethods'][string];
type Fault = { readonly path: Path; readonly message: string };

const OPEN =
  "is missing, so everyone who can log in would get full control. Add one, or say so with selector: ''.";

function givesFullControl(cluster: Cluster, { bindType, bindName }: Record<string, unknown>): boolean {
  if (cluster.type === 'nomad') return bindType === 'management';
  const [type, name] = [bindType, bindName].map((word) => String(word).toLowerCase());
  const role = Object.entries(cluster.roles).find(
    ([key]) => type === 'role' && key.toLowerCase() === name,
  )?.[1];
  const policies = type === 'policy' ? [name] : (role?.policies ?? []);
  return policies.some((policy) => policy?.toLowerCase() === 'global-management');
}

/** The rules as they were written, where a selector that is left out differs from an empty one. */
function rulesAt(
  document: unknown,
  path: readonly string[],
): { path: Path; rule: Record<string, unknown> }[] {
  const rules = path.reduce((parent, key) => (isMapping(parent) ? parent[key] : undefined), document);
  const entries = Array.isArray(rules) ? [...rules.entries()] : Object.entries(isMapping(rules) ? rules : {});
  return entries.flatMap(([key, rule]) => (isMapping(rule) ? [{ path: [...path, key], rule }] : []));
}

function faultsOfMethod(cluster: Cluster, name: string, method: Method, document: unknown): Fault[] {
  const identity = fullIdentityOf(method);
  function faultOf({ selector, ...grant }: Record<string, unknown>): string | undefined {
    if (typeof selector !== 'string') return givesFullControl(cluster, grant) ? OPEN : undefined;
    try {
      checkSelector(parseSelector(selector, cluster.type), identity, cluster.type);
      return undefined;
    } catch (error) {
      if (error instanceof SelectorError) return `at ${error.positionIn(selector)}: ${error.message}`;
      throw error;
    }
  }
  return ['bindingRules', 'namespaceRules']
    .flatMap((key) => rulesAt(document, ['clusters', cluster.name, 'authMethods', name, key]))
    .flatMap(({ path, rule }) => {
      const message = faultOf(rule);
      return message ? [{ path: [...path, 'selector'], message }] : [];
    });
}

/** `document` is what the schema made the manifest from. */
export const selectorFaultsIn = ({ clusters }: Manifest, document: unknown): Fault[] =>
  clusters.flatMap((cluster) =>
    Object.entries<Method>(cluster.authMethods).flatMap(([name, method]) =>
      faultsOfMethod(cluster, name, method, document),
    ),
  );
