// Follows a change to everyone whom it reaches, and says who gains what (X2).

import { groupBy } from '../core/group-by.ts';
import { memoize } from '../core/memoize.ts';
import { firstFew } from '../core/wording.ts';
import type { Estate, Grants } from './estate.ts';
import { describeGain, gainsBetween, liftedDenials, type Gain, type Transition } from './gains.ts';
import { anonymous, loginsOf, loginWith, workloadsOf, type Holder, type Login } from './holders.ts';
import { sourcesOf, wayTo, type Holding, type Origin, type Source } from './sources.ts';

const MAX = { names: 5, sentences: 12, pairs: 5000 };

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
    who: [...new Set(alike.flatMap(({ who }) => who))],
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

const isSame = (before: readonly Source[], after: readonly Source[]): boolean =>
  before.length === after.length &&
  before.every((was, index) => {
    const is = after[index];
    return (
      is &&
      wayTo(was) === wayTo(is) &&
      was.stored === is.stored &&
      String(was.datacenters) === String(is.datacenters)
    );
  });

const sidesOf = ({ before, after }: Transition, holder: Holder): [Source[], Source[]] => [
  sourcesOf(before, holder.holdingsIn(before)),
  sourcesOf(after, holder.holdingsIn(after)),
];

function gainedBy(change: Transition, holder: Holder, who = [holder.name]): Gained[] {
  const sides = sidesOf(change, holder);
  return isSame(...sides) ? [] : gainsBetween(change, ...sides).map((gain) => ({ who, gain }));
}

const holding = (name: string, grants: Grants): Holder => ({ name, holdingsIn: () => [{ grants }] });

/**
 * A login may match several rules, and one of them may hold back what another gives. Whatever a login gains with any
 * set of rules, it gains with at most two of them: the one that gives it, and the one that held it back.
 */
function gainedByPairs(change: Transition, logins: readonly Login[]): Gained[] {
  const gainsOf = memoize((login: Login) => gainedBy(change, login).map(({ gain }) => describeGain(gain)));
  const existed = (login: Login): boolean => login.holdingsIn(change.before).length > 0;
  const conditional = logins.filter((login) =>
    login.claims.some(({ selector, filled }) => selector || filled),
  );
  return [...groupBy(conditional.filter(existed), ({ method }) => method)].flatMap(([method, old]) => {
    const changed = conditional.filter(
      (login) => login.method === method && !isSame(...sidesOf(change, login)),
    );
    if (changed.length * old.length > MAX.pairs) return changed.map((login) => tooManyPairs(change, login));
    const order = new Map(changed.map((login, index) => [login, index]));
    return changed.flatMap((one, index) =>
      old.flatMap((other) => {
        const template = one.claims[0]?.filled?.template;
        const isDone = existed(one) && (order.get(other) ?? Infinity) <= index;
        if (isDone || (template && template === other.claims[0]?.filled?.template)) return [];
        const alone = new Set([...gainsOf(one), ...gainsOf(other)]);
        const both = loginWith(method, [...one.claims, ...other.claims]);
        return gainedBy(change, both).filter(({ gain }) => !alone.has(describeGain(gain)));
      }),
    );
  });
}

function tooManyPairs(change: Transition, login: Login): Gained {
  const beside = (estate: Estate): Source[] =>
    sourcesOf(estate, [...login.holdingsIn(estate), { grants: { unknown: ['each other rule'] } }]);
  const origins = gainsBetween(change, beside(change.before), beside(change.after)).flatMap(
    (gain) => gain.origins,
  );
  return { who: [login.name], gain: { doubt: 'its method has too many rules to try in pairs', origins } };
}

/** A policy's own gains are worth a sentence only where nobody who is known to hold it has them. */
function gainedByPolicies(change: Transition, others: readonly Gained[]): Gained[] {
  const { before, after } = change;
  const keysOf = ({ gain }: Gained): string[] =>
    gain.origins.map(({ kind, id }) => `${kind} ${id} ${describeGain(gain)}`);
  const told = new Set(others.flatMap(keysOf));
  return [...after.policies.keys()]
    .filter((name) => before.policies.has(name))
    .flatMap((name) => gainedBy(change, holding('a token with only this policy', { policies: [name] })))
    .filter((gained) => !keysOf(gained).every((key) => told.has(key)));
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
export function marksBetween(change: Transition, tokens: readonly NamedGrants[]): Mark[] {
  const { before, after } = change;
  const logins = loginsOf([before, after]);
  const roles = [...after.roles.keys()].filter((name) => before.roles.has(name));
  const byGrants = [...groupBy(tokens, ({ grants }) => JSON.stringify(grants)).values()];
  const gained = [
    ...roles.flatMap((name) => gainedBy(change, holding(`role ${name}`, { roles: [name] }))),
    ...gainedBy(change, anonymous),
    ...logins.flatMap((login) => gainedBy(change, login)),
    ...gainedByPairs(change, logins),
    ...workloadsOf([before, after]).flatMap((workload) => gainedBy(change, workload)),
    ...byGrants.flatMap((alike) =>
      gainedBy(
        change,
        holding('', alike[0].grants),
        alike.map(({ name }) => name),
      ),
    ),
  ];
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
