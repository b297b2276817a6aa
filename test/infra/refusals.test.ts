import { Alias } from 'aws-cdk-lib/aws-kms';
import { Duration, Lazy, Stack } from 'aws-cdk-lib/core';
import { expect, test } from 'vitest';
import { Steward } from '../../infra/index.ts';
import { manifestWith, newApp } from './synthesize.ts';

const ci = { policies: ['deploy'] };
const later = Lazy.string({ produce: () => 'later' });
const build = (keys, props = {}) =>
  new Steward(new Stack(newApp()), 'Steward', {
    manifest: manifestWith({ tokens: { ci }, ...keys }),
    ...props,
  });
const tokens = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`t${index}`, ci]));

test.each([
  ['a cluster with no address', { address: undefined }, {}, /apps has no address.*`addresses`/],
  [
    'a cluster with no credential',
    { credential: undefined },
    {},
    /apps has no credential.*steward init apps/,
  ],
  ['a secret in a file', { credential: { file: 'token' } }, {}, /credential is a secret.*\{ secret: NAME \}/],
  ['a secret in a variable', { httpAuth: { env: 'LOGIN' } }, {}, /httpAuth is a secret/],
  ['a socket', { address: 'unix:///run/nomad.sock' }, {}, /cannot reach the socket of the cluster apps/],
  ['a CDK token', { address: `https://${later}` }, {}, /clusters.apps.address is known only at deploy time/],
  [
    'a CDK token as a key',
    { tokens: { [later]: ci } },
    {},
    /A key of manifest.clusters.apps.tokens is known only/,
  ],
  [
    'a CDK token as a number',
    { volumes: { a: { pluginId: 'mkdir', count: Lazy.number({ produce: () => 1 }) } } },
    {},
    /count is known only/,
  ],
  ['201 tokens', { tokens: tokens(201) }, {}, /201 tokens.*second manifest/],
  [
    'the address of an unknown cluster',
    {},
    { addresses: { app: later } },
    /addresses.app names no cluster. Did you mean "apps"/,
  ],
  ['an address that is no URL', {}, { addresses: { apps: 'nomad:4646' } }, /addresses.apps must be a URL/],
  [
    'addresses past the size of an environment',
    {},
    { addresses: { apps: `https://a/${'b'.repeat(4000)}` } },
    /over 3000 bytes/,
  ],
  ['endpoints with no VPC', {}, { vpcEndpoints: true }, /`vpcEndpoints` needs `vpc`/],
  ['runs too far apart', {}, { runEvery: Duration.hours(2) }, /from 1 to 60/],
  ['runs at part of a minute', {}, { runEvery: Duration.seconds(90) }, /whole minutes/],
  [
    "a key's alias",
    {},
    { encryptionKey: Alias.fromAliasName(new Stack(), 'Alias', 'alias/tokens') },
    /by its alias/,
  ],
])('refuses %s', (_, keys, props, message) => {
  expect(() => build(keys, props)).toThrow(message);
});

test('S1: lists every fault at once, and quotes no secret', () => {
  const refusal = () => build({ address: undefined, credential: 'canary-token' });
  expect(refusal).toThrow(/credential is a secret[^]*has no address/);
  expect(refusal).not.toThrow(/canary/);
});

test('names the nearest token, and gives out no credential', () => {
  const steward = build({ credentialRotation: { every: '30d' } });
  expect(() => steward.token('apps/cl')).toThrow('Did you mean "apps/ci"?');
  expect(() => steward.token('apps/credential')).toThrow('has no token');
});

test('has no connections outside a VPC', () => {
  expect(() => build({}).connections).toThrow('Give it `vpc`');
});
