/** The fixed text around a pattern's wildcards: `['db/', '']` is `db/*`. An exact name is one piece. */
export type Pattern = readonly string[];

/** Between a variable's namespace and its path. No wildcard stands for it. */
export const SEPARATOR = '\0';

/** In a binding rule's name, a part such as `${value.team}` that each login fills in. */
export const PLACEHOLDER = /\$\{[^}]*\}/;

/** What one block of a policy says about the things that it names. */
export interface Rule {
  /** Such as `namespace`, `variable` or `key`. */
  readonly type: string;
  readonly pattern: Pattern;
  /** Of the rules that match a name, only those of the closest pattern count. */
  readonly closeness: number;
  readonly level?: string | undefined;
  readonly capabilities?: readonly string[];
  /** It follows from something else, and gives way to a rule that is written for the same pattern. */
  readonly isImplied?: boolean;
  /** Unless it gives way, it adds to what the closest of the others allows, and does not replace that. */
  readonly isAdded?: boolean;
}

/** A part of a policy that Steward does not evaluate. */
export interface Finding {
  /** A `refused` part is wrong. An `unknown` one may be a slip, or new. An `unjudged` one is Enterprise's. */
  readonly severity: 'refused' | 'unknown' | 'unjudged';
  readonly line: number;
  /** It may quote the rules. */
  readonly message: string;
  /** The types of rule that it may bear on. Without it, all. */
  readonly types?: readonly string[] | undefined;
  /** Differs if the part does. */
  readonly content: string;
}

export interface Policy {
  readonly rules: readonly Rule[];
  readonly findings: readonly Finding[];
}

/** What a verdict depends on, apart from the policies. What is absent is taken to be as on a new cluster. */
export interface Server {
  readonly datacenter?: string | undefined;
  /** Consul's `default_policy`. */
  readonly allowsByDefault?: boolean | undefined;
  /** Nomad's oldest server. */
  readonly version?: string | undefined;
}

export interface RuleType {
  readonly verbs: readonly string[];
  /** A cluster has one `operator`, and many a `namespace`. */
  readonly hasNames: boolean;
  /** What the closest rules for a name allow together. There may be none. */
  allowedBy(rules: readonly Rule[], server: Server): readonly string[];
  /** Words that a question may use for any of several verbs. */
  readonly groups?: Readonly<Record<string, readonly string[]>>;
  /** The verbs that come with each verb, and that a summary leaves out. */
  readonly includes?: Readonly<Record<string, readonly string[]>>;
}

/** The policies of one product. */
export interface Language {
  readonly types: ReadonlyMap<string, RuleType>;
  parse(text: string): Policy;
}

export const matching = (pattern: Pattern): Pick<Rule, 'pattern' | 'closeness'> => ({
  pattern,
  closeness: pattern.length === 1 ? Infinity : pattern.join('').length,
});

export function matches(pattern: Pattern, name: string): boolean {
  const [first = '', last = ''] = [pattern.at(0), pattern.at(-1)];
  if (pattern.length === 1) return name === first;
  let from = first.length;
  for (const piece of pattern.slice(1, -1)) {
    const at = name.indexOf(piece, from);
    if (at < 0) return false;
    from = at + piece.length;
  }
  return name.startsWith(first) && name.slice(from).endsWith(last);
}

export const textOf = ({ pattern }: Rule): string => pattern.join('*');

/** Positive if `a` wins over `b`. Of two globs that are as close, Nomad takes the one that sorts last. */
export function precedence(a: Rule, b: Rule): number {
  if (a.closeness !== b.closeness) return a.closeness - b.closeness;
  if (textOf(a) !== textOf(b)) return textOf(a) > textOf(b) ? 1 : -1;
  return Number(b.isImplied ?? false) - Number(a.isImplied ?? false);
}

/** Those that count, of the rules that match one name. Which policy a rule is in makes no difference. */
export function closest<R extends Rule>(rules: readonly R[]): R[] {
  const [first] = rules;
  if (!first) return [];
  const winner = rules.reduce((best, rule) => (precedence(rule, best) > 0 ? rule : best), first);
  const counting = rules.filter((rule) => precedence(rule, winner) === 0);
  return winner.isAdded ? [...counting, ...closest(rules.filter(({ isAdded }) => !isAdded))] : counting;
}

export const denies = ({ level, capabilities }: Rule): boolean =>
  level === 'deny' || Boolean(capabilities?.includes('deny'));

/** Of several levels for one pattern, the one that counts. */
export const strongestLevel = (rules: readonly Rule[]): string | undefined =>
  ['deny', 'write', 'list', 'read'].find((level) => rules.some((rule) => rule.level === level));

export const words = (text: string): string[] => text.trim().split(/\s+/);
