import { StewardError } from '../core/errors.ts';
import { fold, suggest } from '../values/spelling.ts';
import { LANGUAGES, type Product } from './policies/languages.ts';
import { SEPARATOR, type RuleType } from './policies/rule.ts';
import type { Action } from './verdict.ts';

/** As it is typed: `read variable/db/password --namespace shop`. */
export interface Question {
  readonly verb: string;
  readonly resource: string;
  readonly namespace?: string | undefined;
}

const wrong = (message: string, remedy: string): StewardError =>
  new StewardError('usage', message, { remedy });

function verbsOf(verb: string, type: string, { verbs, groups = {} }: RuleType): readonly string[] {
  if (verbs.includes(verb)) return [verb];
  const group = Object.entries(groups).find(([name]) => name === verb);
  if (group) return group[1];
  throw wrong(`Nobody can "${verb}" on ${type}`, suggest(verb, [...Object.keys(groups), ...verbs]));
}

function nameOf(
  type: string,
  { hasNames }: RuleType,
  written: string | undefined,
  namespace?: string,
): string {
  if (namespace !== undefined && type !== 'variable' && !(type === 'namespace' && written === undefined))
    throw wrong("--namespace is for Nomad's variables", 'Drop it.');
  const name = written ?? (type === 'namespace' ? namespace : undefined);
  if (!hasNames) {
    if (name)
      throw wrong(`A rule for ${type} covers the whole cluster, and has no name`, `Ask about "${type}".`);
    return '';
  }
  // Only Consul's store has a root.
  if (name === undefined || (name === '' && type !== 'key'))
    throw wrong(`The ${type} needs a name`, `Write ${type}/NAME.`);
  if (/[*\0]/.test(name + (namespace ?? '')))
    throw wrong('A question is about one name, and not a pattern', 'Give a name that the pattern matches.');
  if (name.startsWith('/')) throw wrong('A name does not start with a /', `Write ${type}${name}.`);
  if (type !== 'variable') return name;
  // As a plan and a job's template write it.
  const [path, own] = name.split('@');
  if (own && namespace && own !== namespace) throw wrong('The variable is given two namespaces', 'Drop one.');
  return (own || namespace || 'default') + SEPARATOR + path;
}

export function actionOf(product: Product, { verb, resource, namespace }: Question): Action {
  const { types } = LANGUAGES[product];
  const [, written = '', name] = /^([^/]*)(?:\/(.*))?$/s.exec(resource) ?? [];
  const [type, ruleType] = [...types].find(([known]) => fold(known) === fold(written)) ?? [];
  if (!type || !ruleType)
    throw wrong(`"${written}" is no type of rule, as TYPE/NAME needs`, suggest(written, [...types.keys()]));
  return { verbs: verbsOf(verb, type, ruleType), type, name: nameOf(type, ruleType, name, namespace) };
}
