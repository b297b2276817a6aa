import type { Secret } from '../clients/aws/secrets.ts';
import { StewardError } from '../core/errors.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Run } from '../run/run.ts';
import { foreignFields, parseStoredToken, tokenIn } from '../values/stored-token.ts';

/** A person made a credential's secret, and rotation replaces its whole value. Refuses one that holds more than a token. */
export async function checkCredentialSecret(run: Run, cluster: Cluster, secret: Secret): Promise<void> {
  const found = await run.secrets.read(secret.arn);
  if (!found) return;
  const others = foreignFields(found.value);
  if (others.length > 0) {
    throw new StewardError(
      'shared-secret',
      `${secret.name} also holds ${others.join(', ')}, which a rotation would erase`,
      {
        remedy: 'Give the credential a secret of its own.',
      },
    );
  }
  if (tokenIn(found.value) && !parseStoredToken(found.value)) run.log.warn(adviceOnHandMadeToken(cluster));
}

/** Steward never revokes a token that a person gave it (T6). */
export function adviceOnHandMadeToken({ name, type }: Cluster): string {
  const advice = `The token that you gave Steward for ${name} stays valid. Delete it once nothing else needs it.`;
  if (type === 'nomad') return advice;
  return `${advice} If it is in the servers' configuration (acl.tokens.initial_management or master), remove it there too: a new leader recreates it.`;
}
