import { STALE_READ_PATIENCE, type Secret } from '../clients/aws/secrets.ts';
import { StewardError } from '../core/errors.ts';
import { poll } from '../core/retry.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Reader, Run } from '../run/run.ts';
import { PLACEHOLDER } from '../values/stored-token.ts';

export const isArn = ({ secret }: DeclaredToken): boolean => secret.startsWith('arn:');

function requireSecret(token: DeclaredToken, secret: Secret | undefined): Secret {
  if (secret && !secret.isDeleted) return secret;
  if (secret) {
    throw new StewardError('deleted-secret', `The secret ${token.secret} is scheduled for deletion`, {
      remedy: 'Restore it, or remove the token from the manifest.',
    });
  }
  const howToCreate = token.isCredential ? `init ${token.cluster.name}` : 'apply --create';
  throw new StewardError('missing-secret', `The secret ${token.secret} does not exist`, {
    remedy: isArn(token)
      ? 'Check its ARN, or give its name, by which `steward init` can make it.'
      : `Deploy the manifest, or run \`steward ${howToCreate}\`.`,
  });
}

export const secretOf = async ({ secrets }: Reader, token: DeclaredToken): Promise<Secret> =>
  requireSecret(token, await secrets.describe(token.secret));

/** As `secretOf`, but it makes a secret that is missing. */
export async function ensureSecret(run: Run, token: DeclaredToken): Promise<Secret> {
  const secret = await run.secrets.describe(token.secret);
  if (secret || isArn(token)) return requireSecret(token, secret);
  await run.secrets.create(token.secret, `The ${token.id} token, rotated by Steward`, PLACEHOLDER);
  return requireSecret(token, await poll(run, STALE_READ_PATIENCE, () => run.secrets.describe(token.secret)));
}
