import * as z from 'zod';
import {
  duration,
  flag,
  ruleFields,
  secret,
  ssoFields,
  strings,
  struct,
  text,
  texts,
  type Field,
} from '../go-struct.ts';

export const described = struct({ description: ['Description', text], meta: ['Meta', strings] });

export const policy = struct({
  description: ['Description', text],
  rules: ['Rules', text],
  jobAcl: [
    'JobACL',
    struct({
      namespace: ['Namespace', text],
      jobId: ['JobID', text],
      group: ['Group', text],
      task: ['Task', text],
    }),
  ],
});

const links: Field = {
  read: z.array(z.object({ Name: z.string() }).transform(({ Name }) => Name)),
  write: (names) => [names].flat().map((Name) => ({ Name })),
};

export const role = struct({ description: ['Description', text], policies: ['Policies', links] });

const clientAssertion = struct({
  keySource: ['KeySource', text],
  keyAlgorithm: ['KeyAlgorithm', text],
  audience: ['Audience', texts],
  extraHeaders: ['ExtraHeaders', strings],
  privateKey: [
    'PrivateKey',
    struct({
      pemKey: ['PemKey', secret],
      pemKeyFile: ['PemKeyFile', text],
      keyId: ['KeyID', text],
      pemCert: ['PemCert', text],
      pemCertFile: ['PemCertFile', text],
      keyIdHeader: ['KeyIDHeader', text],
    }),
  ],
});

const config = struct({
  ...ssoFields,
  oidcClientAssertion: ['OIDCClientAssertion', clientAssertion],
  oidcEnablePkce: ['OIDCEnablePKCE', flag],
  oidcDisableUserInfo: ['OIDCDisableUserInfo', flag],
  discoveryCaPem: ['DiscoveryCaPem', texts],
  boundIssuer: ['BoundIssuer', texts],
  signingAlgs: ['SigningAlgs', texts],
  expirationLeeway: ['ExpirationLeeway', duration],
  notBeforeLeeway: ['NotBeforeLeeway', duration],
  clockSkewLeeway: ['ClockSkewLeeway', duration],
  verboseLogging: ['VerboseLogging', flag],
});

export const authMethod = struct({
  type: ['Type', text],
  default: ['Default', flag],
  tokenLocality: ['TokenLocality', text],
  maxTokenTtl: ['MaxTokenTTL', duration],
  tokenNameFormat: ['TokenNameFormat', text],
  config: ['Config', config],
});

export const bindingRule = struct(ruleFields);
