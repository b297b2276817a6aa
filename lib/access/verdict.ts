import { distinct } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import type { Estate, Grants } from './estate.ts';
import { LANGUAGES, type Product } from './policies/languages.ts';
import { closest, matches, type Rule } from './policies/rule.ts';
import { bearsOn, holdsIn, sourcesOf, wayTo, type Holding, type Source } from './sources.ts';

/** A thing that someone may or may not do. A variable's name is its namespace, `SEPARATOR` and its path. */
export interface Action {
  /** Any of these. */
  readonly verbs: readonly string[];
  readonly type: string;
  readonly name: string;
}

export interface Verdict {
  readonly answer: 'yes' | 'no' | 'cannot judge';
  /** The ways by which the rules that Steward knows allow it. */
  readonly via: readonly string[];
  readonly doubts: readonly string[];
}

const NO: Verdict = { answer: 'no', via: [], doubts: [] };

/** Judges one action for any number of holders, and looks at each policy's rules once (X1). */
export function judge(
  estate: Estate,
  { verbs, type, name }: Action,
): (holdings: readonly Holding[]) => Verdict {
  const ruleType = LANGUAGES[estate.product].types.get(type);
  const allows = (rules: readonly Rule[]): boolean =>
    ruleType?.allowedBy(rules, estate.server).some((verb) => verbs.includes(verb)) ?? false;
  const matchingIn = ({ rules }: Source): Rule[] =>
    rules.filter((rule) => rule.type === type && matches(rule.pattern, name));
  const matchingInPolicy = memoize(matchingIn, ({ stored }) => stored);
  const matchingRules = (source: Source): Rule[] => (source.stored ? matchingInPolicy : matchingIn)(source);

  function waysOf(sources: readonly Source[]): string[] {
    const counting = closest(
      sources.flatMap((source) => matchingRules(source).map((rule) => ({ ...rule, source }))),
    );
    if (!allows(counting)) return [];
    if (counting.length === 0) return ['the default policy'];
    // A few verbs take two capabilities, which may come from two policies.
    const granting = counting.filter((rule) => allows([rule]));
    return distinct((granting.length > 0 ? granting : counting).map(({ source }) => wayTo(source)));
  }

  return (holdings) => {
    const sources = sourcesOf(estate, holdings).filter((source) => holdsIn(source, estate.server.datacenter));
    if (sources.some(({ isManagement }) => isManagement))
      return { answer: 'yes', via: ['management'], doubts: [] };
    const via = waysOf(sources);
    const doubts = sources.flatMap(
      (source) => source.doubts.find((doubt) => bearsOn(doubt, type))?.reason ?? [],
    );
    if (doubts.length > 0) return { answer: 'cannot judge', via, doubts: distinct(doubts) };
    return via.length > 0 ? { answer: 'yes', via, doubts } : NO;
  };
}

/** Whoever may do this can get any token: Consul's by making it, and Nomad's from a snapshot. */
const TAKING_OVER: Record<Product, Action> = {
  consul: { verbs: ['write'], type: 'acl', name: '' },
  nomad: { verbs: ['snapshot-save'], type: 'operator', name: '' },
};

export function judgeTakingOver(estate: Estate): (grants: Grants) => Verdict['answer'] {
  const verdictOn = judge(estate, TAKING_OVER[estate.product]);
  return (grants) => verdictOn([{ grants }]).answer;
}
