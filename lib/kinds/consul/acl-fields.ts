import * as z from 'zod';
import { grantsFromWire, grantsToWire, wireGrants, type ConsulGrants } from '../../clients/consul/grants.ts';
import { parseDuration } from '../../values/durations.ts';
import type { Spec } from '../acl-store.ts';
import {
  count,
  duration,
  flag,
  ruleFields,
  secret,
  ssoFields,
  struct,
  structs,
  text,
  texts,
  type Field,
  type Struct,
} from '../go-struct.ts';
import { consulGrants } from './grants.ts';

export const policy = struct({
  description: ['Description', text],
  rules: ['Rules', text],
  datacenters: ['Datacenters', texts],
});

const grants = z.object(consulGrants);
export const grantsOf = (spec: unknown): ConsulGrants => grants.parse(spec);

export const role: Struct = {
  read: wireGrants
    .extend({ Description: z.string().optional() })
    .transform((wire): Spec => ({ description: wire.Description, ...grantsFromWire(wire) })),
  write: (spec) => ({ ...grantsToWire(grantsOf(spec)) }),
};

/** Consul decodes `Config` without a parser for durations, so there it takes only nanoseconds. */
const leeway: Field = { ...duration, write: (value) => (parseDuration(String(value)) ?? 0) * 1e6 };
const onlyOne: Field = { ...texts, write: (values) => [values].flat()[0] };
/** Consul stores nothing for `local`, and before 1.8 it refuses the field. */
const locality: Field = { ...text, write: (value) => (value === 'global' ? value : undefined) };

/** Of all four types. A key from a later Consul is read too, masked, so that nobody drops it unawares. */
const config = struct(
  {
    ...ssoFields,
    oidcDiscoveryCaCert: ['OIDCDiscoveryCACert', text],
    oidcAcrValues: ['OIDCACRValues', texts],
    verboseOidcLogging: ['VerboseOIDCLogging', flag],
    jwtSupportedAlgs: ['JWTSupportedAlgs', texts],
    boundIssuer: ['BoundIssuer', onlyOne],
    expirationLeeway: ['ExpirationLeeway', leeway],
    notBeforeLeeway: ['NotBeforeLeeway', leeway],
    clockSkewLeeway: ['ClockSkewLeeway', leeway],

    host: ['Host', text],
    caCert: ['CACert', text],
    serviceAccountJwt: ['ServiceAccountJWT', secret],

    boundIamPrincipalArns: ['BoundIAMPrincipalARNs', texts],
    enableIamEntityDetails: ['EnableIAMEntityDetails', flag],
    iamEntityTags: ['IAMEntityTags', texts],
    serverIdHeaderValue: ['ServerIDHeaderValue', text],
    maxRetries: ['MaxRetries', count],
    iamEndpoint: ['IAMEndpoint', text],
    stsEndpoint: ['STSEndpoint', text],
    allowedStsHeaderValues: ['AllowedSTSHeaderValues', texts],
  },
  secret,
);

const namespaceRule = struct({ selector: ['Selector', text], bindNamespace: ['BindNamespace', text] });

export const authMethod = struct({
  type: ['Type', text],
  description: ['Description', text],
  displayName: ['DisplayName', text],
  tokenLocality: ['TokenLocality', locality],
  maxTokenTtl: ['MaxTokenTTL', duration],
  namespaceRules: ['NamespaceRules', structs(namespaceRule)],
  config: ['Config', config],
});

export const bindingRule = struct({
  ...ruleFields,
  bindVars: ['BindVars', struct({ name: ['Name', text] })],
});
