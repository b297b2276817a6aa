// Consul checks each write of a config entry against all the others, so every state on the way must be valid.

import { harmBetween } from '../../access/intentions.ts';
import { isPlainObject } from '../../core/empty.ts';
import { groupBy } from '../../core/group-by.ts';
import type { Precedence, Revision } from '../kind.ts';
import { essenceOf, type Entry } from './entry-form.ts';
import { isIntentions, sourcesOf, WILDCARD_INTENTIONS } from './entry-sources.ts';

type Change = Revision<Entry>;

const GLOBAL_PROTOCOL = 'global protocol';

const structsIn = (value: unknown): Entry[] => [value].flat().filter(isPlainObject);
const mapIn = (value: unknown): Entry => structsIn(value)[0] ?? {};
const textIn = (value: unknown): string | undefined =>
  typeof value === 'string' && value !== '' ? value.toLowerCase() : undefined;

export function partsOf(name: string): { type: string; subject: string } {
  const [type = '', ...rest] = name.split('/');
  return { type, subject: rest.join('/') };
}

/** What an entry gives others to rely on, each with its value. */
function offersOf(name: string, entry: Entry | undefined): Map<string, unknown> {
  const { type, subject } = partsOf(name.toLowerCase());
  if (!entry) return new Map();
  if (type === 'proxy-defaults') return new Map([[GLOBAL_PROTOCOL, textIn(mapIn(entry.config).protocol)]]);
  if (type === 'service-defaults') return new Map([[`protocol ${subject}`, textIn(entry.protocol)]]);
  if (type !== 'service-resolver') return new Map([[`${type} ${subject}`, true]]);
  return new Map<string, unknown>([
    [`redirect ${subject}`, textIn(mapIn(entry.redirect).service)],
    ...Object.keys(mapIn(entry.subsets)).map((one) => [`subset ${subject} ${textIn(one)}`, true] as const),
  ]);
}

/** The services that an entry sends traffic to, or whose requests it reads. One with no name is its own. */
function targetsOf(type: string, entry: Entry): Entry[] {
  if (type === 'service-router') return [{}, ...structsIn(entry.routes).map((one) => mapIn(one.destination))];
  if (type === 'service-splitter') return [{}, ...structsIn(entry.splits)];
  if (type === 'service-intentions')
    return structsIn(entry.sources).some((one) => one.permissions) ? [{}] : [];
  if (type === 'ingress-gateway')
    return structsIn(entry.listeners).flatMap(({ services }) =>
      structsIn(services).map(({ name }) => ({ service: name })),
    );
  if (type !== 'service-resolver') return [];
  const failovers = structsIn(Object.values(mapIn(entry.failover)));
  return [{}, mapIn(entry.redirect), ...failovers, ...failovers.flatMap(({ targets }) => structsIn(targets))];
}

/** The JWT providers and sameness groups that are named at any depth. */
const namedIn = (value: unknown): string[] =>
  structsIn(value).flatMap((struct) => [
    ...structsIn(struct.providers).map(({ name }) => `jwt-provider ${textIn(name)}`),
    ...(struct.samenessGroup ? [`sameness-group ${textIn(struct.samenessGroup)}`] : []),
    ...Object.values(struct).flatMap(namedIn),
  ]);

function reliesOn(name: string, entry: Entry | undefined): Set<string> {
  if (!entry) return new Set();
  const { type, subject } = partsOf(name.toLowerCase());
  const ofTargets = targetsOf(type, essenceOf(entry)).flatMap(({ service, serviceSubset }) => {
    const target = textIn(service) ?? subject;
    const subset = serviceSubset ? [`subset ${target} ${textIn(serviceSubset)}`] : [];
    return [GLOBAL_PROTOCOL, `protocol ${target}`, ...subset];
  });
  const redirect = textIn(mapIn(entry.redirect).service);
  return new Set([...ofTargets, ...(redirect ? [`redirect ${redirect}`] : []), ...namedIn(entry)]);
}

/** A resolver as it was, with its new subsets too. Others can then move to those before the old ones go. */
export const withBothSubsets = (before: Entry, after: Entry): Entry => ({
  ...before,
  subsets: { ...mapIn(after.subsets), ...mapIn(before.subsets) },
});

function interimOf({ before, after }: Change): Entry | undefined {
  const isDropped = (subset: string): boolean => !Object.hasOwn(mapIn(after?.subsets), subset);
  const dropsAny = Object.keys(mapIn(before?.subsets)).some(isDropped);
  return before && after && dropsAny ? withBothSubsets(before, after) : undefined;
}

/** An entry stops relying on something before that changes, and starts to rely on it afterwards. */
function byReliance(changes: readonly Change[]): Precedence<Entry>[] {
  const altered = changes.flatMap((change) => {
    const [was, is] = [offersOf(change.name, change.before), offersOf(change.name, change.after)];
    const offers = [...new Set([...was.keys(), ...is.keys()])];
    return offers.filter((offer) => was.get(offer) !== is.get(offer)).map((offer) => ({ offer, change }));
  });
  const byOffer = groupBy(altered, ({ offer }) => offer);
  return changes.flatMap((change) => {
    const [was, is] = [reliesOn(change.name, change.before), reliesOn(change.name, change.after)];
    return [...new Set([...was, ...is])].flatMap((offer): Precedence<Entry>[] => {
      const other = byOffer.get(offer)?.[0].change;
      if (!other || other === change || was.has(offer) === is.has(offer)) return [];
      if (was.has(offer)) return [{ first: change, second: other }];
      const interim = offer.startsWith('subset ') ? interimOf(other) : undefined;
      return [interim ? { first: change, second: other, interim } : { first: other, second: change }];
    });
  });
}

/** A service gets a protocol of its own before the global one moves away from that, and gives it up afterwards. */
function byProtocol(changes: readonly Change[]): Precedence<Entry>[] {
  const protocolsOf = ({ name, before, after }: Change): unknown[] =>
    [before, after].map((entry) => [...offersOf(name, entry).values()][0]);
  const global = changes.find(({ name }) => partsOf(name).type === 'proxy-defaults');
  const [oldGlobal, newGlobal] = global ? protocolsOf(global) : [];
  if (!global || oldGlobal === newGlobal) return [];
  return changes
    .filter(({ name }) => partsOf(name).type === 'service-defaults')
    .flatMap((change) => {
      const [was, is] = protocolsOf(change);
      if (!was && is === (oldGlobal ?? 'tcp')) return [{ first: change, second: global }];
      return !is && was === (newGlobal ?? 'tcp') ? [{ first: global, second: change }] : [];
    });
}

const HARMS = ['none', 'cuts', 'opens'];

/** Between the writes of a service's intentions and those for `*`, nobody gets in who may not before or after. */
function byHarm(changes: readonly Change[]): Precedence<Entry>[] {
  const wildcard = changes.find(({ name }) => name === WILDCARD_INTENTIONS);
  if (!wildcard) return [];
  return changes
    .filter((change) => isIntentions(change.name) && change !== wildcard)
    .flatMap((own) => {
      const home = own.before ?? wildcard.before;
      const [before, after] = [
        { own: sourcesOf(own.before, home), wildcard: sourcesOf(wildcard.before, home) },
        { own: sourcesOf(own.after, home), wildcard: sourcesOf(wildcard.after, home) },
      ];
      const ifOwnFirst = harmBetween(before, { ...before, own: after.own }, after);
      const ifOwnLast = harmBetween(before, { ...after, own: before.own }, after);
      const [ownFirst, ownLast] = [
        { first: own, second: wildcard },
        { first: wildcard, second: own },
      ];
      if (ifOwnFirst === ifOwnLast) return ifOwnFirst === 'opens' ? [ownFirst, ownLast] : [];
      return HARMS.indexOf(ifOwnFirst) < HARMS.indexOf(ifOwnLast) ? [ownFirst] : [ownLast];
    });
}

export const orderEntries = (changes: readonly Change[]): Precedence<Entry>[] => [
  ...byHarm(changes),
  ...byReliance(changes),
  ...byProtocol(changes),
];
