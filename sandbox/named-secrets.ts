// What a manifest expects to find in the account, made up.

import { generateKeyPairSync } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { groupBy } from '../lib/core/group-by.ts';
import { sectionsOf } from '../lib/manifest/acl.ts';
import type { Cluster, Manifest } from '../lib/manifest/cluster.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import { deliveriesOf } from '../lib/manifest/deliveries.ts';
import { parameterPath } from '../lib/values/parameter-name.ts';
import { inAws, referencesIn, type AwsSource, type FoundReference } from '../lib/values/references.ts';
import { PLACEHOLDER } from '../lib/values/stored-token.ts';
import { NIL_TOKEN } from '../lib/values/token-shape.ts';
import type { Aws } from './aws/stand-in.ts';

const TEXT = 'made-up';
/** Neither product has a use for a policy with no rule. These grant nothing. */
const RULES = { nomad: 'plugin { policy = "deny" }', consul: 'keyring = "deny"' };

type MadeUp = AwsSource & { readonly value: string };

/** A value of each shape that a reference may ask for. */
function sampleValues(): string[] {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  return [TEXT, JSON.stringify({ key: TEXT }), publicKey, privateKey, ...rootCertificates.slice(0, 1)];
}

function madeUpFor(cluster: Cluster, samples: readonly string[]): MadeUp[] {
  const valueFor = ({ path, check }: FoundReference): string =>
    path.join('.') === 'rules' ? RULES[cluster.type] : (samples.find((sample) => !check(sample)) ?? TEXT);
  return sectionsOf(cluster)
    .flatMap(({ declarations }) => Object.values(declarations).flatMap((one) => referencesIn(one)))
    .flatMap((found) => (inAws(found.reference) ? { ...found.reference, value: valueFor(found) } : []));
}

/** A JSON object if any use names a field. Otherwise any text will do for a use that takes plain text. */
function valueOf(uses: readonly MadeUp[]): string {
  const fields = uses.flatMap(({ field, value }) => (field ? [[field, value] as const] : []));
  if (fields.length > 0) return JSON.stringify(Object.fromEntries(fields));
  return uses.find(({ value }) => value !== TEXT)?.value ?? TEXT;
}

/** Makes the tokens' secrets, the places that they are delivered to, and what is read. Names the secrets among the last. */
export function createNamedSecrets({ secrets, parameters }: Aws, manifest: Manifest): string[] {
  const tokens = declaredTokens(manifest);
  const values = new Map<string, string | undefined>();
  const places = tokens.flatMap((token) => deliveriesOf(manifest, token)).flatMap((one) => one.awsAccess);
  for (const { service, resource: Name } of places) {
    if (service === 'ssm') parameters.putParameter({ Name, Type: 'SecureString', Value: NIL_TOKEN });
    else values.set(Name, undefined);
  }
  for (const { secret, isCredential } of tokens) if (!isCredential) values.set(secret, PLACEHOLDER);

  const samples = sampleValues();
  const read = manifest.clusters.flatMap((cluster) => madeUpFor(cluster, samples));
  const delivered = new Set(
    places.flatMap(({ service, resource }) => (service === 'ssm' ? parameterPath(resource) : [])),
  );
  const inParameters = read.filter((use) => 'parameter' in use);
  for (const [path, uses] of groupBy(inParameters, ({ parameter }) => parameterPath(parameter)))
    if (!delivered.has(path))
      parameters.putParameter({ Name: uses[0].parameter, Type: 'SecureString', Value: valueOf(uses) });

  const madeUp = groupBy(
    read.filter((use) => 'secret' in use).filter(({ secret }) => values.get(secret) !== PLACEHOLDER),
    ({ secret }) => secret,
  );
  for (const [name, uses] of madeUp) {
    // A delivery replaces no other text.
    const isDelivered = ({ value }: MadeUp): boolean => values.has(name) && value === TEXT;
    values.set(name, valueOf(uses.map((use) => (isDelivered(use) ? { ...use, value: NIL_TOKEN } : use))));
  }

  for (const [Name, SecretString] of values) secrets.createSecret({ Name, SecretString });
  return [...madeUp.keys()];
}
