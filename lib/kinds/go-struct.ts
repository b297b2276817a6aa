import * as z from 'zod';
import { listOf } from '../clients/http/reply.ts';
import { Sensitive } from '../core/sensitive.ts';
import { parseDuration } from '../values/durations.ts';
import type { AclObject, Spec } from './acl-store.ts';
import { showDuration } from './auth-methods.ts';

/** One table of fields serves both directions between a server's JSON and the manifest's spelling. */

export interface Field {
  readonly read: z.ZodType;
  /** By default a value is sent as it is. */
  readonly write?: (value: unknown) => unknown;
}

export interface Struct extends Field {
  readonly read: z.ZodType<Spec>;
  readonly write: (spec: unknown) => Spec;
}

const mapping = z.record(z.string(), z.unknown());

export const isUnset = (value: unknown): boolean =>
  !value || (typeof value === 'object' && !(value instanceof Sensitive) && Object.keys(value).length === 0);

const setAmong = (entries: readonly (readonly [string, unknown])[]): Spec =>
  Object.fromEntries(entries.filter(([, value]) => !isUnset(value)));

export const withoutUnset = (keys: object): Spec => setAmong(Object.entries(keys));

/**
 * Names are read in any case, as Go reads them. What is unset is left out both ways: an older Consul refuses a field
 * that it does not know even when it is empty. With `others`, unknown fields are read too.
 */
export function struct(fields: Readonly<Record<string, readonly [string, Field]>>, others?: Field): Struct {
  const table = Object.entries(fields).map(([key, [wire, field]]) => ({ key, wire, field }));
  const keys = new Map(table.map(({ key, wire }) => [wire.toLowerCase(), key]));
  const shape = z.object(Object.fromEntries(table.map(({ key, field }) => [key, field.read.optional()])));
  const rename = (wire: Spec): Record<string, unknown> =>
    setAmong(Object.entries(wire).map(([name, value]) => [keys.get(name.toLowerCase()) ?? name, value]));
  return {
    read: mapping
      .transform(rename)
      .pipe(others ? shape.catchall(others.read) : shape)
      .transform(withoutUnset),
    write(spec) {
      const given = mapping.parse(spec);
      return setAmong(
        table.map(({ key, wire, field: { write } }) => [
          wire,
          write && !isUnset(given[key]) ? write(given[key]) : given[key],
        ]),
      );
    },
  };
}

// Consul returns a method's Config as it was sent, and takes one value for a list and text for a number.
export const text: Field = { read: z.coerce.string() };
export const texts: Field = { read: z.preprocess((value) => [value].flat(), z.array(z.string())) };
export const flag: Field = { read: z.union([z.boolean(), z.stringbool()]) };
export const count: Field = { read: z.coerce.number() };
export const strings: Field = { read: z.record(z.string(), z.string()) };
export const secret: Field = { read: z.coerce.string().transform((value) => new Sensitive(value)) };

/** Go writes one as text, or as a count of nanoseconds. */
export const duration: Field = {
  read: z.coerce
    .string()
    .transform((wire) => parseDuration(/\d$/.test(wire) ? `${wire}ns` : wire))
    .pipe(z.number())
    .transform(showDuration),
};

export const structs = (item: Struct): Field => ({
  read: listOf(item.read),
  write: (specs) => [specs].flat().map(item.write),
});

/** The fields that Nomad's and Consul's auth methods spell alike. */
export const ssoFields = {
  oidcDiscoveryUrl: ['OIDCDiscoveryURL', text],
  oidcClientId: ['OIDCClientID', text],
  oidcClientSecret: ['OIDCClientSecret', secret],
  oidcScopes: ['OIDCScopes', texts],
  allowedRedirectUris: ['AllowedRedirectURIs', texts],
  jwksUrl: ['JWKSURL', text],
  jwksCaCert: ['JWKSCACert', text],
  jwtValidationPubKeys: ['JWTValidationPubKeys', texts],
  boundAudiences: ['BoundAudiences', texts],
  claimMappings: ['ClaimMappings', strings],
  listClaimMappings: ['ListClaimMappings', strings],
} as const;

export const ruleFields = {
  authMethod: ['AuthMethod', text],
  description: ['Description', text],
  selector: ['Selector', text],
  bindType: ['BindType', text],
  bindName: ['BindName', text],
} as const;

/** How both servers identify an object in a reply. */
const identity = z
  .object({
    ID: z.string().optional(),
    Name: z.string().optional(),
    CreateIndex: z.number(),
    ModifyIndex: z.number(),
    Hash: z.string().nullish(),
  })
  .transform(({ ID, Name, CreateIndex, ModifyIndex, Hash }) => ({
    id: ID ?? Name ?? '',
    name: Name ?? ID ?? '',
    created: CreateIndex,
    revision: ModifyIndex,
    hash: Hash,
  }));

/** Reads a reply twice over: for which object it is, and for its settings. */
export const objectOf = (spec: z.ZodType<Spec>): z.ZodType<AclObject> =>
  z
    .preprocess((wire) => ({ which: wire, spec: wire }), z.object({ which: identity, spec }))
    .transform(({ which, spec: settings }) => ({ ...which, spec: settings }));
