// Which service may call which. The facts are those of Consul's `service-intentions` entries.

import { isDeepStrictEqual } from 'node:util';
import { distinct } from '../core/group-by.ts';

/** A name may be `*`. A namespace or partition is left out where it is the destination's own. */
export interface Caller {
  readonly name: string;
  readonly namespace?: string | undefined;
  readonly partition?: string | undefined;
  readonly peer?: string | undefined;
  readonly samenessGroup?: string | undefined;
}

/** With anything beside its action, it is for only the requests that match. */
interface Permission {
  readonly action: 'allow' | 'deny';
}

export interface Source extends Caller {
  readonly action?: Permission['action'] | undefined;
  readonly permissions?: readonly Permission[] | undefined;
}

/** What decides who may call one service: its own entry and, for a caller that this does not cover, the entry `*`. */
export interface Intentions {
  readonly own: readonly Source[];
  readonly wildcard: readonly Source[];
}

export const ANY = '*';

const covers = (source: Caller, caller: Caller): boolean =>
  [ANY, caller.name].includes(source.name) &&
  [ANY, caller.namespace].includes(source.namespace) &&
  (['partition', 'peer', 'samenessGroup'] as const).every((key) => source[key] === caller[key]);

const wildcardsIn = ({ name, namespace }: Caller): number => Number(name === ANY) + Number(namespace === ANY);

/** The closest of an entry's sources decides alone. */
export const sourceFor = (sources: readonly Source[], caller: Caller): Source | undefined =>
  sources.filter((source) => covers(source, caller)).toSorted((a, b) => wildcardsIn(a) - wildcardsIn(b))[0];

/** The first that matches a request decides it, and the last matches all. */
function permissionsOf(
  { own, wildcard }: Intentions,
  caller: Caller,
  allowsByDefault: boolean,
): Permission[] {
  const { action, permissions = [] } = sourceFor(own, caller) ?? sourceFor(wildcard, caller) ?? {};
  return [...permissions, { action: action ?? (allowsByDefault ? 'allow' : 'deny') }];
}

const allows = ({ action }: Permission): boolean => action === 'allow';

/** How much of what it asks a caller gets. */
export function reachOf(intentions: Intentions, caller: Caller, byDefault: boolean): 'all' | 'some' | 'none' {
  const permissions = permissionsOf(intentions, caller, byDefault);
  if (permissions.every(allows)) return 'all';
  return permissions.some(allows) ? 'some' : 'none';
}

/** Whether one list comes from another by only dropping allows and adding denies. */
function isNarrower(was: readonly Permission[], is: readonly Permission[]): boolean {
  let next = 0;
  for (const permission of is) {
    const kept = was.findIndex((one, at) => at >= next && isDeepStrictEqual(one, permission));
    const isKept = kept >= 0 && was.slice(next, kept).every(allows);
    if (isKept) next = kept + 1;
    else if (allows(permission)) return false;
  }
  return true;
}

/** Whether a request that was refused may now pass. Of two sets of paths, Steward does not judge which is larger. */
export function gains(before: Intentions, after: Intentions, caller: Caller, byDefault: boolean): boolean {
  if (reachOf(before, caller, byDefault) === 'all') return false;
  return !isNarrower(permissionsOf(before, caller, byDefault), permissionsOf(after, caller, byDefault));
}

/** One caller for each way in which these can decide. The last stands for every service that they do not name. */
export function callersIn(...all: readonly Intentions[]): Caller[] {
  const named = all.flatMap(({ own, wildcard }) => [...own, ...wildcard]);
  const callers = [...named, { name: ANY }].map(
    ({ name, namespace, partition, peer, samenessGroup }: Caller) => ({
      name,
      namespace,
      partition,
      peer,
      samenessGroup,
    }),
  );
  return distinct(callers).toSorted((a, b) => wildcardsIn(a) - wildcardsIn(b));
}

export function describeCaller({ name, namespace, partition, peer, samenessGroup }: Caller): string {
  const places = Object.entries({ namespace, partition, peer, 'sameness group': samenessGroup });
  return [
    name === ANY ? 'every other service' : name,
    ...places.flatMap(([place, one]) =>
      one ? `of ${one === ANY ? `any ${place}` : `the ${place} ${one}`}` : [],
    ),
  ].join(' ');
}

/** What a state between two others does that neither does, under either default policy. */
export function harmBetween(
  before: Intentions,
  between: Intentions,
  after: Intentions,
): 'opens' | 'cuts' | 'none' {
  const anyone = (test: (end: Intentions, caller: Caller, byDefault: boolean) => boolean): boolean =>
    callersIn(before, after).some((caller) =>
      [false, true].some((byDefault) => [before, after].every((end) => test(end, caller, byDefault))),
    );
  if (anyone((end, caller, byDefault) => gains(end, between, caller, byDefault))) return 'opens';
  return anyone((end, caller, byDefault) => gains(between, end, caller, byDefault)) ? 'cuts' : 'none';
}
