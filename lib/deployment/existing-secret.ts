import type { Secret } from '../clients/aws/secrets.ts';
import { StewardError } from '../core/errors.ts';

/** What a deployment asks about a secret in `existingSecrets`. CloudFormation hands each property over as text. */
export interface ExistingSecret {
  readonly SecretName: string;
  /** The name of the function that is to rotate it. */
  readonly Rotator: string;
  /** The ARNs of the customer keys that the functions may use, with spaces between them. */
  readonly Keys: string;
}

/** An alias cannot be told from its key here. If that key is not granted, the deployment's sweep is denied it. */
const mayUse = (key: string, granted: readonly string[]): boolean =>
  /(^|:)alias\//.test(key) || granted.some((arn) => arn === key || arn.endsWith(`:key/${key}`));

/** Refuses, before the stack has touched it, a secret that a schedule would harm or that could never be rotated. */
export function requireSchedulable(
  { SecretName: name, Rotator: rotator, Keys: keys }: ExistingSecret,
  secret: Secret | undefined,
): Secret {
  if (!secret) {
    throw new StewardError('missing-secret', `The secret ${name} does not exist`, {
      remedy: 'Have `existingSecrets` list only the tokens whose secrets do, and the stack makes the others.',
    });
  }
  if (secret.isDeleted) {
    throw new StewardError('deleted-secret', `The secret ${name} is scheduled for deletion`, {
      remedy: `Run \`aws secretsmanager restore-secret --secret-id ${name}\`.`,
    });
  }
  if (secret.hasRotationFunction && !secret.rotationFunction?.endsWith(`:function:${rotator}`)) {
    throw new StewardError('foreign-secret', `The secret ${name} is rotated by ${secret.rotationFunction}`, {
      remedy: 'Give the token a secret of its own, or turn that rotation off first.',
    });
  }
  if (secret.key && !mayUse(secret.key, keys.split(' '))) {
    throw new StewardError('undeployable', `The secret ${name} is encrypted with the key ${secret.key}`, {
      remedy: 'Add that key to `referencedKeys`, so that the functions may use it.',
    });
  }
  return secret;
}
