// A custom resource, whose id is the ARN of a secret that the stack does not make. The CDK wraps it, and answers for it.

import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { SecretStore } from '../lib/clients/aws/secrets.ts';
import { MINUTE, systemClock } from '../lib/core/clock.ts';
import { requireSchedulable, type ExistingSecret } from '../lib/deployment/existing-secret.ts';

export async function handler(
  event: CloudFormationCustomResourceEvent<ExistingSecret>,
): Promise<{ PhysicalResourceId: string }> {
  if (event.RequestType === 'Delete') return { PhysicalResourceId: event.PhysicalResourceId };
  const secrets = new SecretStore({
    clock: systemClock,
    signal: AbortSignal.timeout(2 * MINUTE),
    policySpreadsUntil: systemClock.now() + MINUTE,
  });
  const wanted = event.ResourceProperties;
  const found = await secrets.describe(wanted.SecretName).finally(() => secrets.close());
  return { PhysicalResourceId: requireSchedulable(wanted, found).arn };
}
