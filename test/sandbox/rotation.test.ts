import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { HOUR } from '../../lib/core/clock.ts';
import { type Aws, AwsFault, type LambdaFunction, startAws } from '../../sandbox/aws/stand-in.ts';

const SecretId = 'shop/apps/ci';
const STEPS = ['createSecret', 'setSecret', 'testSecret', 'finishSecret'];
let aws: Aws;
let sdk: SecretsManager;
let rotator: LambdaFunction;

beforeEach(async () => {
  aws = await startAws();
  sdk = new SecretsManager({ endpoint: aws.endpoint });
  rotator = aws.deploy({ name: 'rotator', directory: import.meta.dirname, handler: 'handlers.rotate' });
  aws.secrets.createSecret({ Name: SecretId, SecretString: 'old' });
});
afterEach(() => aws.stop());

const rotate = (options = {}) => sdk.rotateSecret({ SecretId, RotationLambdaARN: rotator.arn, ...options });
const stepsRun = () => rotator.logs.filter((line) => STEPS.includes(line));

test('rotation starts with a version that has no value, and ends with it current and still pending', async () => {
  const { VersionId } = aws.secrets.rotateSecret({ SecretId, RotationLambdaARN: rotator.arn });
  expect(aws.secrets.describeSecret({ SecretId }).VersionIdsToStages?.[VersionId]).toEqual(['AWSPENDING']);
  expect(() => aws.secrets.getSecretValue({ SecretId, VersionId })).toThrow("can't find");

  await aws.secrets.idle();
  expect(stepsRun()).toEqual(STEPS);
  expect(aws.calls[0]).toMatchObject({ caller: 'rotator', input: { RotationToken: expect.any(String) } });
  expect(await sdk.describeSecret({ SecretId })).toMatchObject({
    RotationEnabled: true,
    LastRotatedDate: expect.any(Date),
    VersionIdsToStages: { [VersionId]: ['AWSCURRENT', 'AWSPENDING'] },
  });

  const again = await sdk.rotateSecret({ SecretId });
  await aws.secrets.idle();
  expect((await sdk.getSecretValue({ SecretId })).VersionId).toBe(again.VersionId);
});

test('a failed step reruns the whole rotation, and what is stranded blocks the next and is tried again', async () => {
  aws.intercept = ({ action }) => {
    if (action.endsWith('UpdateSecretVersionStage')) throw new AwsFault('AccessDeniedException');
  };
  const { VersionId } = await rotate();
  await aws.secrets.idle();
  expect(stepsRun()).toEqual([...STEPS, ...STEPS, ...STEPS]);
  expect((await sdk.describeSecret({ SecretId })).LastRotatedDate).toBeUndefined();

  aws.intercept = undefined;
  await expect(rotate()).rejects.toThrow("A previous rotation isn't complete");
  await aws.secrets.idle();
  expect((await sdk.getSecretValue({ SecretId })).VersionId).toBe(VersionId);
});

test('RotateImmediately=false only tests, and leaves nothing pending', async () => {
  await rotate({ RotateImmediately: false });
  await aws.secrets.idle();
  expect(stepsRun()).toEqual(['testSecret']);
  const { VersionIdsToStages = {}, RotationLambdaARN } = await sdk.describeSecret({ SecretId });
  expect(Object.values(VersionIdsToStages)).toEqual([['AWSCURRENT']]);
  expect(RotationLambdaARN).toBe(rotator.arn);
});

test('rotation needs a function that exists', async () => {
  await expect(sdk.rotateSecret({ SecretId })).rejects.toMatchObject({ name: 'InvalidRequestException' });
  const missing = rotate({ RotationLambdaARN: `${rotator.arn}-gone` });
  await expect(missing).rejects.toMatchObject({ name: 'AccessDeniedException' });
});

test('a secret holds 100 versions, and drops none that is under a day old', async () => {
  let now = Date.now();
  await aws.stop();
  aws = await startAws({ now: () => now });
  aws.secrets.createSecret({ Name: SecretId });
  const put = () => aws.secrets.putSecretValue({ SecretId, SecretString: 'next' });
  const [{ VersionId }] = Array.from({ length: 100 }, put) as any;
  expect(put).toThrow('too many versions');

  now += 25 * HOUR;
  put();
  expect(() => aws.secrets.getSecretValue({ SecretId, VersionId })).toThrow("can't find");
});
