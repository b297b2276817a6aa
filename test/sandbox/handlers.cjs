const { setTimeout: sleep } = require('node:timers/promises');
const { SecretsManager } = require('@aws-sdk/client-secrets-manager');

exports.probe = async ({ wait = 0, fail }, context) => {
  console.log('out');
  console.error('err');
  await sleep(wait);
  if (fail) throw new RangeError(fail);
  return { pid: process.pid, cwd: process.cwd(), env: process.env, left: context.getRemainingTimeInMillis() };
};

exports.rotate = async ({ Step, SecretId, ClientRequestToken, RotationToken }) => {
  const sdk = new SecretsManager({ maxAttempts: 1 });
  console.log(Step);
  if (Step === 'createSecret') {
    const VersionStages = ['AWSPENDING'];
    await sdk.putSecretValue({
      SecretId,
      ClientRequestToken,
      RotationToken,
      VersionStages,
      SecretString: 'new',
    });
  }
  if (Step === 'finishSecret') {
    const { VersionId } = await sdk.getSecretValue({ SecretId });
    await sdk.updateSecretVersionStage({
      SecretId,
      VersionStage: 'AWSCURRENT',
      MoveToVersionId: ClientRequestToken,
      RemoveFromVersionId: VersionId,
    });
  }
};
