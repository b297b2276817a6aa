import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SQS } from '@aws-sdk/client-sqs';
import { expect, onTestFinished, test } from 'vitest';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { startMoto } from '../support/moto.ts';

const entry = { Source: 'nomad-steward', DetailType: 'Token Rotated', Detail: '{"token": "ci"}' };

test('PutEvents records good entries, fails bad ones inside a 200 and takes ten at most', async () => {
  const aws = await startAws();
  onTestFinished(aws.stop);
  const sdk = new EventBridge({ endpoint: aws.endpoint });

  const reply = await sdk.putEvents({
    Entries: [entry, { ...entry, Detail: '{' }, { ...entry, Source: 'aws.ec2' }],
  });
  expect(reply.FailedEntryCount).toBe(2);
  const eleven = sdk.putEvents({ Entries: Array.from({ length: 11 }, () => entry) });
  await expect(eleven).rejects.toMatchObject({ name: 'ValidationException' });
  expect(aws.events).toEqual([{ ...entry, Detail: { token: 'ci' } }]);
});

test('an event keeps the time that its sender gave it', async () => {
  const aws = await startAws();
  onTestFinished(aws.stop);
  const times: unknown[] = [];
  aws.onEvent = ({ time }) => void times.push(time);
  const Time = new Date('2020-02-02T02:02:02Z');
  await new EventBridge({ endpoint: aws.endpoint }).putEvents({ Entries: [{ ...entry, Time }] });
  expect(times).toEqual([Time.toISOString()]);
});

test('moto delivers an event to a queue, for which it needs jsonpath-ng', async () => {
  const { endpoint, stop } = await startMoto();
  onTestFinished(stop);
  const events = new EventBridge({ endpoint });
  const sqs = new SQS({ endpoint, useQueueUrlAsEndpoint: false });

  const { QueueUrl } = await sqs.createQueue({ QueueName: 'inbox' });
  await events.putRule({ Name: 'all', EventPattern: '{"source": ["nomad-steward"]}' });
  await events.putTargets({
    Rule: 'all',
    Targets: [{ Id: 'inbox', Arn: 'arn:aws:sqs:us-east-1:123456789012:inbox' }],
  });
  await events.putEvents({ Entries: [entry] });
  expect((await sqs.receiveMessage({ QueueUrl })).Messages).toHaveLength(1);
});
