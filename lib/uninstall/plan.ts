// Ends a manifest's hold on a cluster. The cluster's objects and volumes stay as they are, and so do all secrets.

import { accountRegionOf } from '../clients/aws/secret-arn.ts';
import { StewardError } from '../core/errors.ts';
import type { Cluster } from '../manifest/cluster.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { VARIABLES } from '../manifest/environment.ts';
import { mergePlans, type Plan, type Step } from '../reconcile/plan.ts';
import type { Reader } from '../run/run.ts';
import { planDisowning } from '../sync/disown.ts';
import { logInAs, type ListedToken } from '../tokens/issuers.ts';
import { readMarker, tagOf } from '../tokens/marker.ts';
import { isLikeCredential, isMintedHere } from '../tokens/ownership.ts';
import { belongsTo, revocationStep } from '../tokens/revocation.ts';
import { byCli } from '../tokens/rotation/rotators.ts';
import { describeSecrets, takeInventory, type TokenInventory } from '../tokens/sweep/inventory.ts';
import { planIssued } from '../tokens/sweep/issued.ts';
import { inSecretsManager, type Reference } from '../values/references.ts';
import { planKeeping, planRevoking } from './tokens.ts';

export interface UninstallRequest {
  readonly cluster: Cluster;
  readonly tokens: 'keep' | 'revoke';
  /** The token in the operator's own environment. */
  readonly exported: Reference | undefined;
}

/** Steward's credential may be the only management token that anyone can reach, and it is about to go. */
async function requireWayIn(reader: Reader, { cluster, exported }: UninstallRequest): Promise<void> {
  const self = exported && (await logInAs(reader, cluster, exported));
  if (self && !readMarker(self) && isLikeCredential({ ...self, cluster })) return;
  const create =
    cluster.type === 'nomad'
      ? 'nomad acl token create -type management -global'
      : 'consul acl token create -policy-name global-management';
  const variable = VARIABLES[cluster.type].token;
  throw new StewardError(
    'forbidden',
    `${variable} must hold a global management token of your own that never expires, or nobody could manage ${cluster.name} afterwards`,
    { remedy: `To make one: \`steward exec ${cluster.name}/credential -- ${create}\`.` },
  );
}

/** Why the credential must go on working, if it must. */
function whyShared(
  { manifest }: Reader,
  cluster: Cluster,
  others: readonly ListedToken[],
): string | undefined {
  const tag = tagOf(cluster);
  const sibling = manifest.clusters.find((one) => one !== cluster && tagOf(one) === tag);
  if (sibling) return `The cluster ${sibling.name} has the same credential.`;
  // A marker with no tag does not say which credential its manifest has.
  const sharer = others.find((token) => (token.tag ?? tag) === tag);
  return sharer && `The manifest ${sharer.manifest} has tokens here, and may use this credential too.`;
}

/** As a sweep would end them if the cluster had no `access`. */
function planIssuedEnds({ manifest, secrets }: Reader, inventory: TokenInventory): Step[] {
  const cluster = { ...inventory.cluster, access: {} };
  return planIssued(manifest, { prune: true }, { ...inventory, cluster }, secrets.now());
}

export async function planUninstall(reader: Reader, request: UninstallRequest): Promise<Plan> {
  const { cluster, exported } = request;
  const { credential } = cluster;
  const from = inSecretsManager(credential) ? (await reader.references.resolve(credential)).from : undefined;
  const secrets = await describeSecrets(reader, [cluster]);
  const inventory = await takeInventory(reader, cluster, secrets, byCli().findRefusal);
  const here = inventory.here ?? (from && accountRegionOf(from.arn));
  const listed = [...inventory.bySecretName.values()].flat();
  const isCredential = (token: ListedToken): boolean => from !== undefined && belongsTo(from, token);
  // Two regions both list a global token.
  const elsewhere = new Set(
    declaredTokens(reader.manifest).flatMap((one) => (one.cluster === cluster ? [] : one.secret)),
  );
  const isOurs = (token: ListedToken): boolean => isMintedHere(reader, here, token);
  const minted = listed.filter(
    (token) => isOurs(token) && !isCredential(token) && !elsewhere.has(token.secret.name),
  );
  const credentials = listed.filter((token) => isOurs(token) && isCredential(token));
  if (credentials.length > 0 || request.tokens === 'revoke') await requireWayIn(reader, request);

  const rest = mergePlans<Step>([
    request.tokens === 'keep' ? await planKeeping(reader, cluster, minted) : planRevoking(minted),
    { steps: request.tokens === 'revoke' ? planIssuedEnds(reader, inventory) : [] },
    await planDisowning(reader, cluster),
    { failures: inventory.failures },
  ]);
  const left = whyShared(
    reader,
    cluster,
    listed.filter((token) => !isOurs(token)),
  );
  const blocked =
    rest.failures.length > 0 ? 'Something could not be read, and a second run needs it.' : undefined;
  // Last, and as the person, so that a run which stops earlier can be repeated.
  const endings = credentials.map((token): Step => {
    const { change, ...step } = revocationStep(
      { ...token, cluster: { ...cluster, credential: exported } },
      'undeclared',
    );
    return { ...step, change: { ...change, left, blocked }, needs: rest.steps };
  });
  return mergePlans([rest, { steps: endings }]);
}
