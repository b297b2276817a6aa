import { readFileSync } from 'node:fs';
import {
  EventBridgeClient,
  PutEventsCommand,
  PutRuleCommand,
  PutTargetsCommand,
  CreateEventBusCommand,
} from '@aws-sdk/client-eventbridge';
import { CreateQueueCommand, ReceiveMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import { startMoto, type Moto } from '../support/moto.ts';
import { ACCOUNT, FULL, manifestWith, REGION, synthesize } from './synthesize.ts';

let moto: Moto, events: EventBridgeClient, sqs: SQSClient;
const queues = new Map<string, string | undefined>();

beforeAll(async () => {
  const starting = startMoto();
  const { ofType } = synthesize((stack) => ({
    manifest: FULL,
    eventBus: EventBus.fromEventBusName(stack, 'Bus', 'platform'),
    autoScalingGroupNames: ['nomad-clients'],
    ec2StateChanges: true,
  }));
  const forNodes = synthesize({
    manifest: manifestWith({ nodes: {} }),
    autoScalingGroupNames: ['nomad-clients'],
    ec2StateChanges: true,
    spotInterruptions: true,
  });
  moto = await starting;
  events = new EventBridgeClient({ endpoint: moto.endpoint });
  sqs = new SQSClient({ endpoint: moto.endpoint, useQueueUrlAsEndpoint: false });
  await events.send(new CreateEventBusCommand({ Name: 'platform' }));

  for (const {
    id,
    Properties: { EventPattern, EventBusName },
  } of [...ofType('AWS::Events::Rule'), ...forNodes.ofType('AWS::Events::Rule')]) {
    if (!EventPattern) continue;
    const Name = id.replace(/^Steward(ProvisionVolumes|SyncAcl)?|[0-9A-F]{8}$/g, '');
    queues.set(Name, (await sqs.send(new CreateQueueCommand({ QueueName: Name }))).QueueUrl);
    await events.send(new PutRuleCommand({ Name, EventBusName, EventPattern: JSON.stringify(EventPattern) }));
    const Targets = [{ Id: 'queue', Arn: `arn:aws:sqs:${REGION}:${ACCOUNT}:${Name}` }];
    await events.send(new PutTargetsCommand({ Rule: Name, EventBusName, Targets }));
  }
});

afterAll(() => moto?.stop());

async function rulesMatching({ source, 'detail-type': DetailType, detail, bus = 'default' }) {
  const entry = { EventBusName: bus, Source: source, DetailType, Detail: JSON.stringify(detail) };
  expect(await events.send(new PutEventsCommand({ Entries: [entry] }))).toMatchObject({
    FailedEntryCount: 0,
  });
  const matched = await Promise.all(
    [...queues].map(async ([name, QueueUrl]) => {
      const { Messages = [] } = await sqs.send(
        new ReceiveMessageCommand({ QueueUrl, VisibilityTimeout: 3600 }),
      );
      return Messages.map(() => name);
    }),
  );
  return matched.flat();
}

const example = (name, of = 'provision-volumes') =>
  JSON.parse(readFileSync(packagePath(`events/examples/${of}.${name}.json`), 'utf8'));
const but = (event, detail) => ({ ...event, detail: { ...event.detail, ...detail } });
const [launch, running] = [example('launch'), example('ec2-running')];
const waiting = example('lifecycle-action', 'drain-nodes');
const requested = { ...example('requested'), bus: 'platform' };
const newVersion = {
  source: 'aws.secretsmanager',
  'detail-type': 'Secret Label Updated',
  detail: {
    name: 'idp/nomad',
    labelUpdated: 'AWSCURRENT',
    versionId: 'a1b2c3d4-5678-90ab-cdef-111111111111',
  },
};

test.each([
  ['a launch', launch, ['AutoScaling']],
  ['a termination', example('terminate'), ['AutoScaling', 'DrainNodesTerminations']],
  ['a wait at our hook', waiting, ['DrainNodesLifecycleActions']],
  ['a wait at another hook', but(waiting, { LifecycleHookName: 'backup' }), []],
  ['a wait in another group', but(waiting, { AutoScalingGroupName: 'web' }), []],
  ['a wait from another source', { ...waiting, source: 'example.signup' }, []],
  ['a Spot warning', example('spot-warning', 'drain-nodes'), ['DrainNodesSpotWarnings']],
  ['a launch in another group', but(launch, { AutoScalingGroupName: 'nomad-clients-2' }), []],
  ['a launch that failed', { ...launch, 'detail-type': 'EC2 Instance Launch Unsuccessful' }, []],
  ['a launch from another source', { ...launch, source: 'example.signup' }, []],
  ['a running instance', running, ['Instances']],
  ['a terminated instance', but(running, { state: 'terminated' }), ['Instances', 'DrainNodesInstances']],
  ['a stopped instance', but(running, { state: 'stopped' }), []],
  ['a request', requested, ['Requests']],
  ['a release', { ...example('released'), bus: 'platform' }, ['Requests']],
  [
    'a malformed request, which is owed an answer',
    { ...requested, detail: { steward: 'prod' } },
    ['Requests'],
  ],
  ['a request on another bus', example('requested'), []],
  ['a request for another manifest', but(requested, { steward: 'staging' }), []],
  ["Steward's own answer", { ...requested, source: 'nomad-steward', 'detail-type': 'Volume Ready' }, []],
  ['a new client secret', newVersion, ['SecretChanged1']],
  ['a new public key', but(newVersion, { name: 'pipelines/public-key' }), ['SecretChanged1']],
  ['another label', but(newVersion, { labelUpdated: 'STAGED' }), []],
  ['a secret with a longer name', but(newVersion, { name: 'idp/nomad-staging' }), []],
  ['a rotated token', but(newVersion, { name: 'prod/apps/ci' }), []],
])('%s', async (_, event, rules) => {
  expect(await rulesMatching(event)).toEqual(rules);
});

test('many secrets, by name or by ARN, are spread over patterns of a size that EventBridge takes', () => {
  const names = Array.from({ length: 40 }, (_, index) => `policies/${'x'.repeat(80)}${index}`);
  const arn = `arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:`;
  const spellings = [(name) => name, (name) => `${arn}${name}`, (name) => `${arn}${name}-AbCdEf`];
  const policies = names.map((name, index) => [
    `p${index}`,
    { rules: { secret: spellings[index % 3](name) } },
  ]);
  const patterns = synthesize({ manifest: manifestWith({ policies: Object.fromEntries(policies) }) })
    .ofType('AWS::Events::Rule')
    .flatMap(({ Properties }) => Properties.EventPattern ?? []);
  expect(patterns.flatMap(({ detail }) => detail.name)).toEqual(names);
  for (const pattern of patterns) expect(JSON.stringify(pattern).length).toBeLessThanOrEqual(2048);
});
