// What one holder may do after a change, and could not before. It is exact for every name, and not for a sample (X2).

import { distinct, groupBy } from '../core/group-by.ts';
import type { Estate } from './estate.ts';
import { overlapsOf } from './overlaps.ts';
import { LANGUAGES } from './policies/languages.ts';
import {
  closest,
  denies,
  precedence,
  SEPARATOR,
  textOf,
  type Rule,
  type RuleType,
  type Server,
} from './policies/rule.ts';
import { bearsOn, holdsIn, wayTo, type Origin, type Source } from './sources.ts';

export type Gain = (
  | { readonly verbs: readonly string[]; readonly target: string }
  | { readonly summary: string }
  | { readonly doubt: string }
) & {
  /** The fields whose change brings it about. */
  readonly origins: readonly Origin[];
};

/** Two estates, in which a policy that did not change is the same object. */
export interface Transition {
  readonly before: Estate;
  readonly after: Estate;
  isRevised(this: void, origin: Origin): boolean;
}

/** A holder's sources in one datacenter. */
interface Sides extends Pick<Transition, 'isRevised'> {
  readonly before: readonly Source[];
  readonly after: readonly Source[];
}

type Side = 'before' | 'after';

interface HeldRule extends Rule {
  readonly source: Source;
  readonly side: Side;
}

const OTHER = { before: 'after', after: 'before' } as const;

const onSide = (rules: readonly HeldRule[], side: Side): HeldRule[] =>
  rules.filter((rule) => rule.side === side);

const policyField = ({ name }: Source, field: string): Origin => ({
  kind: 'policy',
  id: name.replace('policy ', ''),
  field,
});

/** Finds the fields to mark for something that a source has on one side only. */
function blamer(sides: Sides): (source: Source, side: Side) => Origin[] {
  const indexOf = (sources: readonly Source[]): { named: Map<string, Source[]>; ways: Set<string> } => ({
    named: groupBy(sources, ({ name }) => name),
    ways: new Set(sources.flatMap(({ links }) => links.map(({ way }) => way.join(' > ')))),
  });
  const indexes = { before: indexOf(sides.before), after: indexOf(sides.after) };
  return (source, side) => {
    const other = indexes[OTHER[side]];
    if (other.named.has(source.name)) return [policyField(source, 'rules')];
    const candidates = [
      ...source.links.flatMap(({ way, origin }) =>
        origin && !other.ways.has(way.join(' > ')) ? origin : [],
      ),
      policyField(source, 'datacenters'),
    ];
    // Of a new rule that binds a new role with a new policy, it is the rule that gives access.
    return candidates.filter(sides.isRevised).slice(0, 1);
  };
}

/** The rules of one side that the other lacks. */
function changedAmong(rules: readonly HeldRule[], all: readonly HeldRule[]): HeldRule[] {
  const contentOf = (rule: HeldRule): string =>
    JSON.stringify([rule.source.name, rule.pattern, rule.level, rule.capabilities, rule.isImplied]);
  const present = new Set(all.map((rule) => rule.side + contentOf(rule)));
  return rules.filter((rule) => !present.has(OTHER[rule.side] + contentOf(rule)));
}

/** The rules whose change could let someone do more, given the right other rules beside them. */
function suspectsAmong(rules: readonly HeldRule[], type: RuleType, server: Server): HeldRule[] {
  return [...groupBy(rules, (rule) => `${rule.closeness} ${textOf(rule)}`).values()].flatMap((alike) => {
    const [was, is] = [closest(onSide(alike, 'before')), closest(onSide(alike, 'after'))];
    const had = was.length > 0 ? type.allowedBy(was, server) : [];
    const grows = is.length > 0 && type.allowedBy(is, server).some((verb) => !had.includes(verb));
    const [first] = was;
    const yields =
      first && (!is[0] || precedence(first, is[0]) > 0 || (was.some(denies) && !is.some(denies)));
    return grows || yields ? changedAmong([...was, ...is], alike) : [];
  });
}

function targetOf(rule: Rule, { hasNames }: RuleType): string {
  if (!hasNames) return rule.type;
  const [name, path] = textOf(rule).split(SEPARATOR);
  return path === undefined ? `${rule.type} ${name || '""'}` : `variable ${path} in namespace ${name}`;
}

function gainsOfType(name: string, type: RuleType, sides: Sides, server: Server): Gain[] {
  const rules = (['before', 'after'] as const).flatMap((side) =>
    sides[side].flatMap((source) =>
      source.rules.filter((rule) => rule.type === name).map((rule): HeldRule => ({ ...rule, source, side })),
    ),
  );
  const suspects = suspectsAmong(rules, type, server);
  if (suspects.length === 0) return [];
  const blame = blamer(sides);
  const originsOf = (changed: readonly HeldRule[]): Origin[] =>
    distinct(changed, ({ source, side }) => [wayTo(source), side]).flatMap(({ source, side }) =>
      blame(source, side),
    );

  const overlaps = overlapsOf(rules);
  if (!overlaps)
    return [{ doubt: `the ${name} globs overlap in too many ways`, origins: originsOf(suspects) }];
  const gains = overlaps.flatMap((matching): Gain[] => {
    const [was, is] = [closest(onSide(matching, 'before')), closest(onSide(matching, 'after'))];
    const had = type.allowedBy(was, server);
    const allowed = type.allowedBy(is, server);
    const verbs = type.verbs.filter((verb) => allowed.includes(verb) && !had.includes(verb));
    const counting = [...is, ...was];
    const [narrowest] = closest(counting);
    if (verbs.length === 0 || !narrowest) return [];
    const origins = originsOf(changedAmong(counting, matching));
    if (narrowest.source.stored?.isSecret) return [{ summary: 'what rules from a secret allow', origins }];
    return [{ verbs: withoutIncluded(verbs, type), target: targetOf(narrowest, type), origins }];
  });
  const doubt = sides.after.flatMap(({ doubts }) => doubts).find((one) => bearsOn(one, name));
  return doubt && gains.length === 0 ? [{ doubt: doubt.reason, origins: originsOf(suspects) }] : gains;
}

function withoutIncluded(verbs: readonly string[], { includes = {} }: RuleType): string[] {
  const left = new Set(verbs);
  for (const [verb, included] of Object.entries(includes))
    if (left.has(verb)) for (const one of included) left.delete(one);
  return [...left];
}

/** Whatever Steward does not understand may grant by coming, and by going. */
function changedDoubts(sides: Sides): Gain[] {
  const blame = blamer(sides);
  return (['after', 'before'] as const).flatMap((side) => {
    // Before a holder has any rule, nothing holds it back.
    const others = sides[OTHER[side]];
    if (side === 'before' && others.length === 0) return [];
    const known = new Set(others.flatMap(({ name, doubts }) => doubts.map(({ content }) => name + content)));
    return sides[side].flatMap((source) => {
      const doubt = source.doubts.find(({ content }) => !known.has(source.name + content));
      return doubt ? [{ doubt: doubt.reason, origins: blame(source, side) }] : [];
    });
  });
}

function gainsOfSides({ product, server: asItIs }: Estate, sides: Sides): Gain[] {
  // A token that did not exist had nothing, whatever the default policy.
  const server = sides.before.length > 0 ? asItIs : { ...asItIs, allowsByDefault: false };
  if (sides.before.some(({ isManagement }) => isManagement)) return [];
  const management = sides.after.filter(({ isManagement }) => isManagement);
  if (management.length > 0) {
    const origins = management.flatMap((source) => blamer(sides)(source, 'after'));
    return [{ summary: 'everything, as a management token', origins }];
  }
  const types = [...LANGUAGES[product].types];
  return [
    ...types.flatMap(([name, type]) => gainsOfType(name, type, sides, server)),
    ...changedDoubts(sides),
  ];
}

/** A denial that goes may uncover what a token has from elsewhere, in a cluster whose tokens are not known. */
export function liftedDenials(
  { isRevised }: Transition,
  before: readonly Source[],
  after: readonly Source[],
): Gain[] {
  const keyOf = (rule: Rule): string => JSON.stringify([rule.type, rule.pattern]);
  const kept = new Set(after.flatMap(({ rules }) => rules.filter(denies).map(keyOf)));
  const lifting = before.filter(({ rules }) => rules.some((rule) => denies(rule) && !kept.has(keyOf(rule))));
  const blame = blamer({ before, after, isRevised });
  return lifting.map((source) => ({
    doubt: `a denial of ${source.name} goes`,
    origins: blame(source, 'before'),
  }));
}

export const describeGain = (gain: Gain): string => {
  if ('verbs' in gain) return `${gain.verbs.join()} ${gain.target}`;
  return 'doubt' in gain ? gain.doubt : gain.summary;
};

export function gainsBetween(
  { after: estate, isRevised }: Transition,
  before: readonly Source[],
  after: readonly Source[],
): Gain[] {
  const named = new Set([...before, ...after].flatMap(({ datacenters = [] }) => datacenters));
  const everywhere = [undefined, ...named].flatMap((datacenter) => {
    const here = (source: Source): boolean => holdsIn(source, datacenter);
    const gains = gainsOfSides(estate, { before: before.filter(here), after: after.filter(here), isRevised });
    return gains.map((gain) => ({ gain, datacenter }));
  });
  return [...groupBy(everywhere, ({ gain }) => describeGain(gain)).values()].map((alike) => {
    const [{ gain }] = alike;
    const origins = alike.flatMap((one) => one.gain.origins);
    const places = new Set(alike.map(({ datacenter }) => datacenter));
    if (!('target' in gain) || places.size > named.size) return { ...gain, origins };
    const where = places.has(undefined)
      ? `outside ${[...named].filter((one) => !places.has(one)).join(', ')}`
      : `in ${[...places].join(', ')}`;
    return { ...gain, target: `${gain.target} ${where}`, origins };
  });
}
