// Tokens of Steward's whose secret is not under rotation: it has left the manifest, or holds a credential that a person put there.

import { accountRegionOf, refersTo } from '../../clients/aws/secret-arn.ts';
import { distinct } from '../../core/group-by.ts';
import { aclSecrets } from '../../manifest/acl.ts';
import { CREDENTIAL_KEYS, credentialAt, type Manifest } from '../../manifest/cluster.ts';
import { declaredTokens } from '../../manifest/declared-tokens.ts';
import { DEFAULT_ROTATION } from '../../manifest/rotation.ts';
import { refuseMassRemoval } from '../../reconcile/mass-removal.ts';
import type { Plan, Scope } from '../../reconcile/plan.ts';
import type { Reader } from '../../run/run.ts';
import { inSecretsManager } from '../../values/references.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import type { ListedToken } from '../issuers.ts';
import { versionDigest } from '../marker.ts';
import { isLeftToInit, isLikeCredential, isMintedHere, isNamedIn } from '../ownership.ts';
import { ABANDONED_AFTER } from '../revocation-rules.ts';
import { belongsTo, revocationStep } from '../revocation.ts';
import type { TokenStep } from '../step.ts';
import { deleteCommand, warnOfSurvivors } from '../survivors.ts';
import { endingStep, type Outgoing } from './ending.ts';
import type { TokenInventory } from './inventory.ts';
import { laggardAmong, type Places } from './places.ts';

type Part = Partial<Plan<TokenStep, never>>;

/** A token whose declaration has left the manifest. */
export interface Orphan {
  readonly token: ListedToken;
  readonly prune: boolean | undefined;
  /** Something shows that its secret is of this run's AWS account and region. */
  readonly isHere: boolean;
  /** The manifest still reads its secret. */
  readonly isRead: boolean;
}

/** Why a token that has left the manifest stays, if it does. */
export function whyLeave({ token, prune, isHere, isRead }: Orphan): string | undefined {
  if (isRead)
    return 'The manifest still reads its secret. Declare the token again, or remove that reference.';
  if (prune === false) return 'The cluster has `prune: false`. `steward apply --prune` ends it.';
  // In another account or region, a manifest of the same name may own secrets that look gone from here (T4).
  if (!isHere)
    return `Its secret is not found, and nothing tells Steward which AWS account it is in. Unless a manifest of this name elsewhere uses it, end it with \`${deleteCommand(token)}\`.`;
  // A marker with no timing has no tag either, and so does not tell a credential from a declared token.
  const hasTiming = token.grace !== undefined || token.graceEnds !== undefined;
  if (!prune && !hasTiming && isLikeCredential(token))
    return 'It may be a credential that another manifest shares. If it is not, `steward apply --prune` ends it.';
  return undefined;
}

/** Tells whether the manifest reads a token's secret. */
export function isReadBy({ clusters }: Manifest): (token: ListedToken) => boolean {
  const credentials = clusters.flatMap((cluster) => CREDENTIAL_KEYS.map((key) => credentialAt(cluster, key)));
  const sources = [...credentials, ...clusters.flatMap(aclSecrets)].filter(inSecretsManager);
  const read = distinct(sources.map(({ secret }) => secret));
  return ({ secret }) => read.some((id) => refersTo(id, secret.arn));
}

/** `undeclared` are those of the cluster's tokens that bear the manifest's name, and whose secret it does not declare. */
export async function planOrphans(
  reader: Reader,
  scope: Scope,
  inventory: TokenInventory,
  undeclared: readonly ListedToken[],
  places: Places,
): Promise<Part> {
  const { manifest } = reader;
  const { cluster } = inventory;
  const ours = undeclared.filter((token) => isMintedHere(reader, inventory.here, token));
  const namesakes = undeclared.filter((token) => !ours.includes(token)).map(({ secret }) => secret.name);
  const warnings = distinct(namesakes).map(
    (name) =>
      `${cluster.name} has a token for ${name} from a manifest of this name, but with its credential in another secret. Steward leaves it alone. If that was this manifest, end the token once nothing uses it: \`steward audit\` lists it.`,
  );
  if (ours.length === 0) return { warnings };

  const isRead = isReadBy(manifest);
  const reading = await places.ofAll(declaredTokens(manifest));
  const unnoted = distinct(ours.filter(({ graceEnds }) => !graceEnds).map(({ secret }) => secret.arn));
  const counts = { removed: unnoted.length, kept: inventory.declared.length };
  const blocked = refuseMassRemoval(scope, cluster.name, counts);

  async function planOrphan(token: ListedToken): Promise<TokenStep[]> {
    const found = inventory.here ? undefined : await reader.secrets.describe(token.secret.name);
    if (found && accountRegionOf(found.arn) !== token.secret.accountRegion) return [];
    const left = whyLeave({
      token,
      prune: scope.prune || cluster.prune,
      isHere: inventory.here !== undefined || found !== undefined,
      isRead: isRead(token),
    });
    const { change, ...step } = revocationStep(token, 'undeclared');
    if (left) return [{ ...step, change: { ...change, left, grantsAccess: true } }];
    if (blocked && !token.graceEnds) return [{ ...step, change: { ...change, blocked } }];

    const now = reader.secrets.now();
    const outgoing: Outgoing = {
      token,
      grace: token.grace ?? DEFAULT_ROTATION.grace,
      inUse: await inventory.inUse(),
      holder: (await places.holderOf(token, reading)) ?? laggardAmong(reading.replicas),
      unread: reading.failures[0],
      heldUntil: token.graceEnds === undefined ? now : Infinity,
      now,
    };
    return [endingStep(outgoing, 'undeclared')];
  }
  return { warnings, steps: (await Promise.all(ours.map(planOrphan))).flat() };
}

/** The tokens of each cluster that no declaration covers. Two regions both list a global token, and the first has it. */
export function findUndeclared(
  { manifest }: Reader,
  inventories: readonly TokenInventory[],
): Map<TokenInventory, ListedToken[]> {
  const isNamed = isNamedIn(manifest);
  const seen = new Set<string>();
  const entries = inventories.map((inventory) => {
    const tokens = [...inventory.bySecretName.values()]
      .flat()
      .filter(({ manifest: minter }) => minter === manifest.name)
      .filter(({ secret }) => (inventory.here ?? secret.accountRegion) === secret.accountRegion)
      .filter((token) => !isNamed(token) && !seen.has(token.accessor));
    for (const { accessor } of tokens) seen.add(accessor);
    return [inventory, tokens] as const;
  });
  return new Map(entries);
}

/** Warns of the earlier tokens of a credential that no plan covers. With none, it makes no call. */
export async function warnOfEarlierCredentials(
  reader: Reader,
  inventory: TokenInventory,
  covered: readonly string[],
): Promise<Part> {
  const { name, credential } = inventory.cluster;
  if (!inSecretsManager(credential) || inventory.bySecretName.size === 0) return {};
  const { value, from } = await reader.references.resolve({ secret: credential.secret });
  if (!from || covered.some((secret) => refersTo(secret, from.arn))) return {};
  const own = [...inventory.bySecretName.values()].flat().filter((token) => belongsTo(from, token));
  const current = own.find(({ accessor }) => accessor === parseStoredToken(value)?.accessor_id);
  // The value was read before the list, so a rotation since then may have put this one there.
  const isSuccessor = ({ replaces, createdAt }: ListedToken): boolean =>
    replaces === versionDigest(from.version) && reader.secrets.now() - createdAt <= ABANDONED_AFTER;
  const earlier = own.filter(
    (token) => token !== current && !isSuccessor(token) && isLeftToInit(reader, token, current),
  );
  if (earlier.length === 0) return {};

  const inUse = await inventory.inUse();
  const introduction = `${name} still accepts a management token that its credential's secret no longer holds. Run \`steward init ${name}\`, or end it with`;
  return {
    warnings: warnOfSurvivors(
      introduction,
      earlier.filter(({ accessor }) => accessor !== inUse),
    ),
  };
}
