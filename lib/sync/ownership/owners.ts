import { isDeepStrictEqual } from 'node:util';
import { parseSecretArn } from '../../clients/aws/secret-arn.ts';
import { digest } from '../../core/digest.ts';
import { CLAIM_FIELDS, type Claim } from '../../kinds/collection.ts';
import type { Cluster, Manifest } from '../../manifest/cluster.ts';
import { FORMER_CREDENTIAL } from '../../manifest/ownership.ts';
import type { FieldChange } from '../../reconcile/plan.ts';
import type { Reader } from '../../run/run.ts';
import { inSecretsManager } from '../../values/references.ts';

/** One cluster of one manifest. Two entries of a manifest may reach the same objects, as datacenters do. */
export interface Owner {
  readonly manifest: Manifest;
  readonly cluster: Cluster;
  /** As claims have it: `manifest/cluster`. */
  readonly owner: string;
  /** A digest of the secret that holds the cluster's credential, if a secret does. */
  readonly credential?: string | undefined;
}

/** The secret's account, region and name. A rotation keeps them, and so does a rename of the cluster. */
export async function credentialDigest(
  { references }: Reader,
  { credential }: Cluster,
): Promise<string | undefined> {
  if (!inSecretsManager(credential)) return undefined;
  await references.token(credential);
  const secret = parseSecretArn((await references.resolve(credential)).from?.arn ?? '');
  return secret && digest([secret.accountRegion, secret.name]);
}

function knownCredentials({ cluster, credential }: Owner): string[] {
  const former = (cluster.adopt ?? [])
    .filter((entry) => entry.startsWith(FORMER_CREDENTIAL))
    .map((entry) => entry.slice(FORMER_CREDENTIAL.length));
  return [...new Set(credential ? [credential, ...former] : former)];
}

/** A former secret stays in the claim while `adopt` names it, so that a deployment which moves it can roll back. */
export const signatureOf = (us: Owner): Pick<Claim, 'owner' | 'credentials'> => ({
  owner: us.owner,
  credentials: us.credential ? knownCredentials(us) : undefined,
});

/**
 * Who else owns an object, as a message names them. An owner with our manifest's name and a cluster key that no longer
 * exists is us, before a rename. A claim that names no credential goes by its name alone.
 */
export function otherOwnerOf(us: Owner, { owner, credentials }: Partial<Claim> = {}): string | undefined {
  const { manifest, cluster } = us;
  const [manifestName, clusterName] = owner?.split('/') ?? [];
  const isOtherCluster =
    clusterName !== cluster.name && manifest.clusters.some(({ name }) => name === clusterName);
  if (manifestName !== manifest.name || isOtherCluster) return owner;
  if (!credentials || knownCredentials(us).some((known) => credentials.includes(known))) return undefined;
  return `a manifest that is also named ${manifestName}, and has its credential in another secret (if that was this manifest, add \`${FORMER_CREDENTIAL}${credentials[0]}\` to \`adopt\`)`;
}

/** Under another cluster key, only the credential proves that an undeclared object is ours. */
export const isOurs = (us: Owner, claim: Partial<Claim>): boolean =>
  (claim.owner === us.owner || claim.credentials !== undefined) && !otherOwnerOf(us, claim);

/** What a plan shows of an adoption. A write to the object shows its parts as its fields. */
export function claimChanges(
  was: Partial<Claim>,
  { owner, credentials, parts }: Claim,
  isWritten: boolean,
): FieldChange[] {
  if (was.owner !== owner) return [{ field: CLAIM_FIELDS.owner, before: was.owner, after: owner }];
  if (!isDeepStrictEqual(was.credentials, credentials))
    return [{ field: CLAIM_FIELDS.credentials, before: was.credentials?.join(), after: credentials?.join() }];
  if (isWritten || isDeepStrictEqual(was.parts, parts)) return [];
  return [{ field: CLAIM_FIELDS.parts, before: was.parts, after: parts }];
}
