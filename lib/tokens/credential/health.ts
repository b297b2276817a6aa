import { secretNameOf } from '../../clients/aws/secret-arn.ts';
import { messageOf } from '../../core/errors.ts';
import {
  CREDENTIAL_KEYS,
  credentialAt,
  ownSecretOf,
  type Cluster,
  type CredentialKey,
} from '../../manifest/cluster.ts';
import { declaredTokens } from '../../manifest/declared-tokens.ts';
import { selectClusters } from '../../manifest/selection.ts';
import type { Check } from '../../reconcile/check.ts';
import { checkExpiry } from '../../reconcile/expiry.ts';
import type { Reader } from '../../run/run.ts';
import { inSecretsManager, type Reference } from '../../values/references.ts';
import { logInAs } from '../issuers.ts';
import { readMarker } from '../marker.ts';
import { awaitsBootstrap } from './bootstrap.ts';

export const secretNameIn = (credential: Reference | undefined): string | undefined =>
  inSecretsManager(credential) ? secretNameOf(credential.secret) : undefined;

function neverExpires(cluster: Cluster, key: CredentialKey): Pick<Check, 'reason' | 'commands'> {
  const canRotate = key === 'credential' && ownSecretOf(cluster.credential) !== undefined;
  return {
    reason: 'It never expires, and Steward does not replace it.',
    commands: canRotate ? [`steward rotate ${cluster.name}/credential`] : [],
  };
}

async function healthOf(
  reader: Reader,
  cluster: Cluster,
  key: CredentialKey,
  credential: Reference,
): Promise<Omit<Check, 'cluster' | 'name'>> {
  const secret = secretNameIn(credential);
  const rotated = declaredTokens(reader.manifest).find(
    (token) => token.secret === secret && !token.isCredential,
  );
  const self = await logInAs(reader, cluster, credential);
  const remedy = `Put a new token where \`${key}\` is read from.`;
  if (self) {
    // A token that Steward rotates is always near its expiry, and has a state of its own.
    if (rotated) return { state: 'healthy', healthy: true };
    if (self.expiresAt !== undefined) return checkExpiry(self.expiresAt, reader.clock.now(), remedy);
    const isReplaced = readMarker(self) !== undefined && cluster.credentialRotation !== 'never';
    return { state: 'healthy', healthy: true, ...(!isReplaced && neverExpires(cluster, key)) };
  }
  const refused = (advice: string, ...commands: string[]): Omit<Check, 'cluster' | 'name'> => ({
    state: 'dead',
    healthy: false,
    reason: `${cluster.name} refuses it, so the work that needs it has stopped. ${advice}`.trim(),
    commands,
  });
  if (rotated) return refused('', `steward rotate ${rotated.id}`);
  if (key !== 'credential' || !secret) return refused(remedy);
  const init = `steward init ${cluster.name}`;
  if (await awaitsBootstrap(reader, cluster))
    return refused('It is not bootstrapped, so it is new or has lost its state.', `${init} --bootstrap`);
  const ifRebuilt = cluster.type === 'consul' ? ' If it was rebuilt and has none, add --bootstrap.' : '';
  return refused(`Export a management token first.${ifRebuilt}`, init);
}

/** Logs in as each token that Steward itself acts as. */
export function checkCredentials(
  reader: Reader,
  only: string | undefined,
  keys: readonly CredentialKey[] = CREDENTIAL_KEYS,
): Promise<Check[]> {
  const checks = selectClusters(reader.manifest, only).flatMap((cluster) =>
    keys.flatMap((key) => {
      const credential = credentialAt(cluster, key);
      if (!credential) return [];
      return healthOf(reader, cluster, key, credential)
        .catch((error: unknown) => ({ state: 'unknown', healthy: false, reason: messageOf(error) }))
        .then((health) => ({
          cluster: cluster.name,
          name: key,
          secret: secretNameIn(credential),
          ...health,
        }));
    }),
  );
  return Promise.all(checks);
}
