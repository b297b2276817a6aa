import { Token, type Duration } from 'aws-cdk-lib/core';
import { isSocket } from '../lib/clients/http/route.ts';
import { StewardError } from '../lib/core/errors.ts';
import { Sensitive } from '../lib/core/sensitive.ts';
import { credentialsToBootstrap, whyUnverified } from '../lib/manifest/bootstrap.ts';
import { address, type Manifest } from '../lib/manifest/cluster.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import { loadManifest, type LoadedManifest } from '../lib/manifest/loader/load.ts';
import { clustersWithNodes } from '../lib/nodes/clusters.ts';
import type { Site } from '../lib/snapshots/layout.ts';
import { suggest } from '../lib/values/spelling.ts';
import { existingSecretFaults } from './existing-secrets.ts';
import type { Network } from './network.ts';
import type { StewardProps } from './props.ts';
import { SERVICES } from './services.ts';

/** What each construct of a deployment is made from. */
export interface Deployment extends LoadedManifest {
  readonly props: StewardProps;
  readonly network: Network | undefined;
  readonly runEvery: Duration;
  readonly site: Site;
}

/** Each takes two of a stack's 500 resources. */
const MAX_TOKENS = 200;
/** A function's environment holds 4 KB in all. */
const MAX_ADDRESS_BYTES = 3000;
const MAX_ENVIRONMENT_BYTES = 3600;

function refuseAll(faults: readonly string[]): void {
  if (faults.length > 0) throw new StewardError('undeployable', faults.join('\n'));
}

function unresolvedIn(value: unknown, path: string): string[] {
  if (Token.isUnresolved(value)) {
    return [
      `${path} is known only at deploy time, and a manifest is read at synthesis. Write it out, name a secret by its name, or give an address in \`addresses\`.`,
    ];
  }
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    Token.isUnresolved(key) ? unresolvedIn(key, `A key of ${path}`) : unresolvedIn(inner, `${path}.${key}`),
  );
}

function* manifestFaults(manifest: Manifest): Generator<string> {
  for (const { name } of manifest.clusters.filter(({ credential }) => !credential))
    yield `The cluster ${name} has no credential. Add \`credential: { secret: NAME }\`, and run \`steward init ${name}\`.`;
  const tokens = declaredTokens(manifest).length;
  if (tokens > MAX_TOKENS)
    yield `The manifest has ${tokens} tokens, and one stack holds ${MAX_TOKENS}. Leave those that are deployed where they are, and put the others in a second manifest, with another \`name\` and a stack of its own.`;
}

function* addressFaults({ clusters }: Manifest, { addresses = {} }: StewardProps): Generator<string> {
  const names = clusters.map(({ name }) => name);
  for (const [name, value] of Object.entries(addresses)) {
    const issue = Token.isUnresolved(value) ? undefined : address.safeParse(value).error?.issues[0];
    if (!names.includes(name)) yield `addresses.${name} names no cluster. ${suggest(name, names)}`;
    else if (issue) yield `addresses.${name} ${issue.message}`;
  }
  for (const { name, address: declared } of clusters) {
    if (!declared && !Object.hasOwn(addresses, name))
      yield `The cluster ${name} has no address. Give it one in the manifest or in \`addresses\`.`;
    if (isSocket(addresses[name] ?? declared ?? ''))
      yield `A function cannot reach the socket of the cluster ${name}. Give it an http or https address in \`addresses\`.`;
  }
  if (Buffer.byteLength(JSON.stringify(addresses)) > MAX_ADDRESS_BYTES)
    yield `\`addresses\` is over ${MAX_ADDRESS_BYTES} bytes. Write those that are known in the manifest.`;
}

function* bootstrapFaults({ clusters }: Manifest, { addresses = {} }: StewardProps): Generator<string> {
  for (const { cluster } of credentialsToBootstrap(clusters)) {
    const given = addresses[cluster.name] ?? cluster.address;
    // The function checks an address that is known only at deploy time.
    const fault = whyUnverified({ ...cluster, address: Token.isUnresolved(given) ? undefined : given });
    if (fault) yield fault;
  }
}

function* propFaults(manifest: Manifest, props: StewardProps): Generator<string> {
  const { vpc, vpcEndpoints = false, runEvery, encryptionKey, referencedKeys = [] } = props;
  for (const key of ['vpcSubnets', 'securityGroups', 'vpcEndpoints'] as const)
    if (props[key] && !vpc) yield `\`${key}\` needs \`vpc\`. Add it.`;
  for (const service of typeof vpcEndpoints === 'boolean' ? [] : vpcEndpoints)
    if (!SERVICES.has(service))
      yield `\`vpcEndpoints\` has no service "${service}". ${suggest(service, [...SERVICES.keys()])}`;
  const minutes = runEvery?.toMinutes({ integral: false });
  if (minutes !== undefined && !(Number.isInteger(minutes) && minutes >= 1 && minutes <= 60))
    yield '`runEvery` must be whole minutes, from 1 to 60.';
  if ([encryptionKey, ...referencedKeys].some((key) => key && 'aliasName' in key))
    yield 'IAM cannot grant the use of a key by its alias. Give the key itself, as from Key.fromLookup.';
  if (props.spotInterruptions && clustersWithNodes(manifest).length === 0)
    yield '`spotInterruptions` needs a cluster with `nodes`. Add `nodes: {}` to one.';
}

function* nodeFaults(manifest: Manifest, props: StewardProps): Generator<string> {
  if (clustersWithNodes(manifest).length === 0) return;
  const { autoScalingGroupNames: groups = [], addresses = {} } = props;
  if (groups.length === 0 && !props.spotInterruptions && !props.ec2StateChanges)
    yield 'The manifest has `nodes`, and nothing tells Steward when an instance ends. Give it `autoScalingGroupNames`, or remove `nodes`.';
  if (Buffer.byteLength(JSON.stringify([[...new Set(groups)], addresses])) > MAX_ENVIRONMENT_BYTES)
    yield `\`autoScalingGroupNames\` and \`addresses\` are together over ${MAX_ENVIRONMENT_BYTES} bytes. Give some groups to a second manifest, with another \`name\` and a stack of its own.`;
}

/** A plan masks these, which must not be taken to mean that the deployment lacks them. */
const maskedItemWarnings = ({ clusters }: Manifest): string[] =>
  clusters.flatMap((cluster) =>
    Object.entries(cluster.type === 'nomad' ? cluster.variables : {})
      .filter(([, { items }]) => Object.values(items).some((value) => value instanceof Sensitive))
      .map(
        ([name]) =>
          `${cluster.name}: the items in the file of variable ${name} are written into the functions' code. Move any secret among them to Secrets Manager or Parameter Store.`,
      ),
  );

/** Loads the manifest, and throws one error that lists whatever would keep it from working once deployed. */
export function loadDeployable(props: StewardProps): LoadedManifest {
  refuseAll(unresolvedIn(props.manifest, 'manifest'));
  const loaded = loadManifest(props.manifest);
  const { manifest, localSecrets } = loaded;
  refuseAll([
    ...localSecrets,
    ...manifestFaults(manifest),
    ...addressFaults(manifest, props),
    ...bootstrapFaults(manifest, props),
    ...existingSecretFaults(manifest, props),
    ...propFaults(manifest, props),
    ...nodeFaults(manifest, props),
  ]);
  return { ...loaded, warnings: [...loaded.warnings, ...maskedItemWarnings(manifest)] };
}
