// Follows a change to everyone whom it reaches, and says who gains what (X2).

import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { firstFew } from '../core/wording.ts';
import { comparer, isUnchanged } from './comparer.ts';
import type { Estate, Grants } from './estate.ts';
import { describeGain, gainsBetween, liftedDenials, type Gain, type Transition } from './gains.ts';
import { anonymous, loginsOf, loginWith, workloadsOf, type Holder, type Login } from './holders.ts';
import { sourcesOf, type Holding, type Origin, type Source } from './sources.ts';

const MAX = { names: 5, sentences: 12, pairs: 5000, rulesInPairs: 500_000 };

export interface NamedGrants {
  readonly name: string;
  readonly grants: Grants;
}

/** One holder's gain, or that of several with the same grants. */
interface Gained {
  readonly who: readonly string[];
  readonly gain: Gain;
}

export interface Mark {
  readonly origin: Origin;
  readonly sentences: readonly string[];
}

const listed = (names: readonly string[]): string =>
  names.length > 1 && names.length <= MAX.names
    ? `${names.slice(0, -1).join(', ')} and ${names.at(-1)}`
    : firstFew(names, MAX.names);

function sentenceOf(who: readonly string[], gain: Gain, targets: readonly string[]): string {
  if ('doubt' in gain) return `Steward cannot judge what ${listed(who)} may gain: ${gain.doubt}`;
  const subject = `${listed(who)} ${who.length > 1 ? 'gain' : 'gains'}`;
  if ('summary' in gain) return `${subject} ${gain.summary}`;
  return `${subject} ${gain.verbs.join(', ')} ${gain.target.startsWith('namespace') ? 'in' : 'on'} ${listed(targets)}`;
}

/** Those who gain the same share a sentence, and so do the things on which they gain it. */
function sentencesOf(gained: readonly Gained[]): string[] {
  const byGain = [...groupBy(gained, ({ gain }) => describeGain(gain)).values()].map((alike) => ({
    gain: alike[0].gain,
    who: [...new Set([...new Set(alike.map(({ who }) => who))].flat())],
  }));
  const shared = groupBy(byGain, ({ who, gain }) =>
    JSON.stringify([who.length, who.slice(0, MAX.names), 'verbs' in gain ? gain.verbs : describeGain(gain)]),
  );
  const all = [...shared.values()].map((alike) => {
    const targets = alike.flatMap(({ gain }) => ('target' in gain ? gain.target : []));
    return sentenceOf(alike[0].who, alike[0].gain, targets);
  });
  const more = all.length - MAX.sentences;
  return more > 1 ? [...all.slice(0, MAX.sentences), `and ${more} more such gains`] : all;
}

function marksOf(gained: readonly Gained[]): Mark[] {
  const all = gained.flatMap((one) => one.gain.origins.map((origin) => ({ ...one, origin })));
  return [...groupBy(all, ({ origin }) => `${origin.kind} ${origin.field} ${origin.id}`).values()].map(
    (alike) => ({
      origin: alike[0].origin,
      sentences: sentencesOf(alike),
    }),
  );
}

interface Change extends Transition {
  readonly compare: ReturnType<typeof comparer>;
}

const sidesOf = ({ before, after }: Transition, holder: Holder): [Source[], Source[]] => [
  sourcesOf(before, holder.holdingsIn(before)),
  sourcesOf(after, holder.holdingsIn(after)),
];

/** Those who gain the same are taken together, since there may be thousands of them, and as many gains. */
function gainedBy(change: Change, holders: readonly Holder[]): Gained[] {
  const whoGains = new Map<readonly Gain[], Set<string>>();
  for (const holder of holders) {
    const gains = change.compare(sidesOf(change, holder));
    if (gains.length > 0) whoGains.set(gains, (whoGains.get(gains) ?? new Set<string>()).add(holder.name));
  }
  return [...whoGains].flatMap(([gains, names]) => {
    const who = [...names];
    return gains.map((gain) => ({ who, gain }));
  });
}

const holding = (name: string, grants: Grants): Holder => ({ name, holdingsIn: () => [{ grants }] });

/**
 * A login may match several rules, and one of them may hold back what another gives. Whatever a login gains with any
 * set of rules, it gains with at most two of them: the one that gives it, and the one that held it back.
 */
function gainedByPairs(change: Change, logins: readonly Login[]): Gained[] {
  const gainsOf = memoize((login: Login) => gainedBy(change, [login]).map(({ gain }) => describeGain(gain)));
  const existed = (login: Login): boolean => login.holdingsIn(change.before).length > 0;
  const conditional = logins.filter((login) =>
    login.claims.some(({ selector, filled }) => selector || filled),
  );
  return [...groupBy(conditional.filter(existed), ({ method }) => method)].flatMap(([method, old]) => {
    const changed = conditional.filter(
      (login) => login.method === method && !isUnchanged(sidesOf(change, login)),
    );
    const [pairs, rules] = [
      changed.length * old.length,
      mostRules(change, changed.length > 0 ? [...changed, ...old] : []),
    ];
    if (pairs > MAX.pairs || pairs * rules > MAX.rulesInPairs) return doubtOfPairs(change, changed);
    const order = new Map(changed.map((login, index) => [login, index]));
    return changed.flatMap((one, index) =>
      old.flatMap((other) => {
        const template = one.claims[0]?.filled?.template;
        const isDone = existed(one) && (order.get(other) ?? Infinity) <= index;
        if (isDone || (template && template === other.claims[0]?.filled?.template)) return [];
        const alone = new Set([...gainsOf(one), ...gainsOf(other)]);
        const both = loginWith(method, [...one.claims, ...other.claims]);
        return gainedBy(change, [both]).filter(({ gain }) => !alone.has(describeGain(gain)));
      }),
    );
  });
}

const mostRules = (change: Transition, logins: readonly Login[]): number =>
  logins.reduce(
    (most, login) => Math.max(most, sidesOf(change, login)[1].flatMap(({ rules }) => rules).length),
    0,
  );

/** Marks each change that could give more beside rules that are not known. */
function doubtOfPairs(change: Change, logins: readonly Login[]): Gained[] {
  const besideOthers = logins.map((login): Holder => ({
    name: login.name,
    holdingsIn: (estate) => [...login.holdingsIn(estate), { grants: { unknown: ['each other rule'] } }],
  }));
  const doubt = 'its method has too many rules to try in pairs';
  return gainedBy(change, besideOthers).map(({ who, gain }) => ({
    who,
    gain: { doubt, origins: gain.origins },
  }));
}

/** A policy's own gains are worth a sentence only where nobody who is known to hold it has them. */
function gainedByPolicies(change: Change, others: readonly Gained[]): Gained[] {
  const { before, after } = change;
  const keysOf = ({ gain }: Gained): string[] =>
    gain.origins.map(({ kind, id }) => `${kind} ${id} ${describeGain(gain)}`);
  const told = new Set(others.flatMap(keysOf));
  const alone = [...after.policies.keys()]
    .filter((name) => before.policies.has(name))
    .map((name) => holding('a token with only this policy', { policies: [name] }));
  return gainedBy(change, alone).filter((gained) => !keysOf(gained).every((key) => told.has(key)));
}

/** Only where no other gain marks the change. */
function gainedByUnknownTokens(change: Transition, others: readonly Gained[]): Gained[] {
  const marked = new Set(others.flatMap(({ gain }) => gain.origins.map(({ kind, id }) => `${kind} ${id}`)));
  const { policies, roles } = change.before;
  const grants = [
    ...[...policies.keys()].map((name) => ({ policies: [name] })),
    ...[...roles.keys()].map((name) => ({ roles: [name] })),
  ];
  return grants
    .flatMap((one) => liftedDenials(change, ...sidesOf(change, holding('', one))))
    .filter(({ origins }) => origins.some(({ kind, id }) => !marked.has(`${kind} ${id}`)))
    .map((gain) => ({ who: ['a token outside the manifest'], gain }));
}

/** The marks for the changes to policies, roles, binding rules and the anonymous token between two estates. */
export function marksBetween(transition: Transition, tokens: readonly NamedGrants[]): Mark[] {
  const change = { ...transition, compare: comparer(transition) };
  const { before, after } = change;
  const logins = loginsOf([before, after]);
  const roles = [...after.roles.keys()].filter((name) => before.roles.has(name));
  const holders = [
    ...roles.map((name) => holding(`role ${name}`, { roles: [name] })),
    anonymous,
    ...logins,
    ...workloadsOf([before, after]),
    ...tokens.map(({ name, grants }) => holding(name, grants)),
  ];
  const gained = [...gainedBy(change, holders), ...gainedByPairs(change, logins)];
  const known = [...gained, ...gainedByPolicies(change, gained)];
  return marksOf(before.isPartial ? [...known, ...gainedByUnknownTokens(change, known)] : known);
}

/** The marks for a token that is replaced by one with other grants. A new one had none. */
export function marksOfToken(estate: Estate, name: string, before: Grants, after: Grants): Mark[] {
  const sideOf = (grants: Grants): Source[] => {
    const own: Holding = { grants, origin: { kind: 'token', id: name } };
    return sourcesOf(estate, [own]);
  };
  const change: Transition = { before: estate, after: estate, isRevised: ({ kind }) => kind === 'token' };
  const gains = gainsBetween(change, sideOf(before), sideOf(after));
  return marksOf(gains.map((gain) => ({ who: [`token ${name}`], gain })));
}
