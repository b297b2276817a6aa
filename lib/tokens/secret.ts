import { STALE_READ_PATIENCE, type Secret } from '../clients/aws/secrets.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import { PLACEHOLDER } from '../values/stored-token.ts';

/** A token's secret, which `create` makes if it is missing. */
export async function secretOf(run: Run, token: DeclaredToken, create = false): Promise<Secret> {
  const isArn = token.secret.startsWith('arn:');
  const howToCreate = token.isCredential ? `init ${token.cluster.name}` : `rotate ${token.id} --create`;
  const describe = async (): Promise<Secret> => {
    const secret = await run.secrets.describe(token.secret);
    if (secret && !secret.isDeleted) return secret;
    if (secret) {
      throw new StewardError('deleted-secret', `The secret ${token.secret} is scheduled for deletion`, {
        remedy: 'Restore it, or remove the token from the manifest.',
      });
    }
    throw new StewardError('missing-secret', `The secret ${token.secret} does not exist`, {
      remedy: isArn
        ? 'Check its ARN, or give its name, by which `steward init` can make it.'
        : `Deploy the manifest, or run \`steward ${howToCreate}\`.`,
    });
  };
  const isMissing = (error: unknown): boolean => hasCode(error, 'missing-secret');
  return describe().catch(async (error: unknown) => {
    if (!create || isArn || !isMissing(error)) throw error;
    await run.secrets.create(token.secret, `The ${token.id} token, rotated by Steward`, PLACEHOLDER);
    return retry(run, STALE_READ_PATIENCE, describe, isMissing);
  });
}
