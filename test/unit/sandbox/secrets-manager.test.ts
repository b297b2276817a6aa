import { randomUUID } from 'node:crypto';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { type Aws, AwsFault, startAws } from '../../../sandbox/aws/stand-in.ts';

const SecretId = 'shop/apps/ci';
const [first, second] = [randomUUID(), randomUUID()];
const now = new Date('2030-01-01T00:00:00Z');
let aws: Aws;
let sdk: SecretsManager;

beforeEach(async () => {
  aws = await startAws({ now: () => now });
  sdk = new SecretsManager({ endpoint: aws.endpoint, maxAttempts: 1 });
  const Tags = [{ Key: 'owner', Value: 'shop' }];
  await sdk.createSecret({ Name: SecretId, SecretString: 'one', ClientRequestToken: first, Tags });
});
afterEach(() => aws.stop());

const stages = async () => (await sdk.describeSecret({ SecretId })).VersionIdsToStages;
const failsWith = (call: Promise<unknown>, name: string) => expect(call).rejects.toMatchObject({ name });
const putPending = (SecretString = 'two') =>
  sdk.putSecretValue({ SecretId, SecretString, ClientRequestToken: second, VersionStages: ['AWSPENDING'] });
const promote = (RemoveFromVersionId?: string, MoveToVersionId = second) =>
  sdk.updateSecretVersionStage({
    SecretId,
    VersionStage: 'AWSCURRENT',
    MoveToVersionId,
    RemoveFromVersionId,
  });

test('a secret is found by its name or its ARN, but not by the ARN of a namesake', async () => {
  const { ARN } = await sdk.describeSecret({ SecretId });
  expect(ARN).toMatch(/^arn:aws:secretsmanager:us-east-1:123456789012:secret:shop\/apps\/ci-\w{6}$/);
  expect(await sdk.describeSecret({ SecretId: ARN })).toMatchObject({
    CreatedDate: now,
    Tags: [{ Key: 'owner' }],
  });

  await sdk.deleteSecret({ SecretId, ForceDeleteWithoutRecovery: true });
  await sdk.createSecret({ Name: SecretId });
  await failsWith(sdk.describeSecret({ SecretId: ARN }), 'ResourceNotFoundException');
  await failsWith(sdk.createSecret({ Name: SecretId }), 'ResourceExistsException');
});

test('a version is immutable, and putting its value again changes nothing', async () => {
  await putPending();
  await promote(first);
  const before = aws.secrets.describeSecret({ SecretId });
  await putPending();
  await failsWith(putPending('other'), 'ResourceExistsException');
  expect(aws.secrets.describeSecret({ SecretId })).toEqual(before);
});

test('moving AWSCURRENT needs its holder, moves AWSPREVIOUS and leaves AWSPENDING', async () => {
  await putPending();
  const before = await sdk.describeSecret({ SecretId });
  await failsWith(promote(), 'InvalidParameterException');
  await failsWith(promote(second), 'InvalidParameterException');
  await failsWith(promote(first, randomUUID()), 'ResourceNotFoundException');
  expect((await sdk.getSecretValue({ SecretId })).SecretString).toBe('one');

  await promote(first);
  expect(await stages()).toEqual({ [first]: ['AWSPREVIOUS'], [second]: ['AWSCURRENT', 'AWSPENDING'] });
  expect((await sdk.getSecretValue({ SecretId })).SecretString).toBe('two');
  expect((await sdk.describeSecret({ SecretId })).LastChangedDate).not.toEqual(before.LastChangedDate);
});

test('a version without labels is not listed, but can be read by its id alone', async () => {
  await sdk.putSecretValue({ SecretId, SecretString: 'two' });
  await sdk.putSecretValue({ SecretId, SecretString: 'three' });
  expect(await stages()).not.toHaveProperty(first);
  expect((await sdk.getSecretValue({ SecretId, VersionId: first })).SecretString).toBe('one');
  const mismatched = sdk.getSecretValue({ SecretId, VersionId: first, VersionStage: 'AWSCURRENT' });
  await failsWith(mismatched, 'InvalidRequestException');
});

test('the first version of an empty secret becomes current, whatever was asked', async () => {
  await sdk.createSecret({ Name: 'empty' });
  const put = await sdk.putSecretValue({
    SecretId: 'empty',
    SecretString: 'x',
    VersionStages: ['AWSPENDING'],
  });
  expect(put.VersionStages).toEqual(['AWSCURRENT', 'AWSPENDING']);
});

test('a secret scheduled for deletion can only be described', async () => {
  await sdk.deleteSecret({ SecretId });
  expect((await sdk.describeSecret({ SecretId })).DeletedDate).toEqual(now);
  await failsWith(sdk.getSecretValue({ SecretId }), 'InvalidRequestException');
  await failsWith(putPending(), 'InvalidRequestException');
  await failsWith(sdk.createSecret({ Name: SecretId }), 'InvalidRequestException');
});

test('limits are enforced', async () => {
  await expect(putPending('x'.repeat(65_537))).rejects.toThrow('at most 65536 bytes');
  await failsWith(sdk.getSecretValue({ SecretId, VersionId: 'short' }), 'ValidationException');
});

test('calls are recorded, and can be refused or answered stale', async () => {
  const stale = aws.secrets.getSecretValue({ SecretId });
  aws.secrets.putSecretValue({ SecretId, SecretString: 'two' });
  aws.intercept = ({ action }) => {
    if (action === 'secretsmanager:GetSecretValue') return stale;
    throw new AwsFault('AccessDeniedException', 'Not allowed');
  };
  await failsWith(putPending(), 'AccessDeniedException');
  expect(await sdk.getSecretValue({ SecretId })).toMatchObject(stale);
  expect(aws.calls.at(-1)).toEqual({
    caller: 'test',
    region: 'us-east-1',
    action: 'secretsmanager:GetSecretValue',
    resource: stale.ARN,
    input: { SecretId },
  });
});
