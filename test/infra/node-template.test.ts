import { readFileSync } from 'node:fs';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { CfnParameter } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { expect, test } from 'vitest';
import { NODE_QUEUE } from '../../events/node-events.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { grantsIn } from './iam.ts';
import { ACCOUNT, ancestorsOf, evaluate, manifestWith, newApp, REGION, synthesize } from './synthesize.ts';

const HOOK = 'AWS::AutoScaling::LifecycleHook';
const withNodes = (props: object, keys: object = {}) => ({
  manifest: manifestWith({ nodes: {}, ...keys }),
  ...props,
});
const grantsOf = ({ ofType }) =>
  grantsIn(
    evaluate(
      ofType('AWS::IAM::Policy').find(({ id }) => id.includes('DrainNodes')).Properties.PolicyDocument,
      (id) => id,
    ),
  )
    .filter(({ action }) => /^(autoscaling|secretsmanager):/.test(action))
    .map(
      ({ action, resource }) =>
        `${action} ${resource.replace(/^arn:aws:\w+:/, '').replace(`${REGION}:${ACCOUNT}:`, '')}`,
    )
    .toSorted();

test('without `nodes`, groups get no hook and there is no such function', () => {
  const manifest = manifestWith({ volumes: { data: { pluginId: 'mkdir' } } });
  const { template } = synthesize({ manifest, autoScalingGroupNames: ['clients'] });
  expect(JSON.stringify(template)).not.toMatch(/LifecycleHook|DrainNodes|autoscaling:/);
});

test('N1: each group gets one hook, which continues by default, once the function can answer it', () => {
  const stack = synthesize((scope) =>
    withNodes(
      { autoScalingGroupNames: ['clients', new CfnParameter(scope, 'Group').valueAsString, 'clients'] },
      { nodeCredential: { secret: 'narrow' } },
    ),
  );
  const hook = {
    LifecycleHookName: 'steward-prod-drain',
    LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
    DefaultResult: 'CONTINUE',
    HeartbeatTimeout: 17 * 60,
  };
  const hooks = stack.ofType(HOOK);
  expect(hooks.map(({ Properties }) => Properties)).toEqual([
    { ...hook, AutoScalingGroupName: 'clients' },
    { ...hook, AutoScalingGroupName: { Ref: 'Group' } },
  ]);
  const before = [...ancestorsOf(stack.resources, hooks[0].id)].map((id) => stack.resources[id].Type);
  expect(before).toEqual(expect.arrayContaining(['AWS::Events::Rule', 'AWS::Lambda::EventSourceMapping']));
  const schedule = stack.ofType('AWS::Events::Rule').find(({ id }) => id.includes('DrainNodesSchedule'));
  expect([...ancestorsOf(stack.resources, schedule.id)]).toContain(hooks[0].id);
  expect(grantsOf(stack)).toEqual([
    'autoscaling:CompleteLifecycleAction autoScalingGroup:*:autoScalingGroupName/Group',
    'autoscaling:CompleteLifecycleAction autoScalingGroup:*:autoScalingGroupName/clients',
    'autoscaling:DescribeAutoScalingInstances *',
    'autoscaling:DescribeLifecycleHooks *',
    'autoscaling:DescribeScalingActivities *',
    'autoscaling:RecordLifecycleActionHeartbeat autoScalingGroup:*:autoScalingGroupName/Group',
    'autoscaling:RecordLifecycleActionHeartbeat autoScalingGroup:*:autoScalingGroupName/clients',
    'secretsmanager:GetSecretValue secret:narrow-??????',
  ]);

  const runbook = readFileSync(packagePath('docs/operate/runbook.md'), 'utf8');
  const alarms = stack
    .ofType('AWS::CloudWatch::Alarm')
    .map(({ Properties }) => Properties.AlarmName.split('-').at(-1));
  expect(alarms.filter((name) => new RegExp(`^### .*${name}`, 'm').test(runbook))).toEqual(alarms);
  expect(alarms).toEqual(expect.arrayContaining(['DrainFailed', 'NodeRunFailed', 'NodesSilent']));

  const reordered = synthesize(withNodes({ autoScalingGroupNames: ['batch', 'clients'] }));
  expect(reordered.ofType(HOOK)[1].id).toBe(hooks[0].id);
});

test('the longest deadline fits the hook, with heartbeats, and the queue', () => {
  const longest = (deadline: string) =>
    synthesize(withNodes({ autoScalingGroupNames: ['clients'] }, { nodes: { drain: { deadline } } }));
  const stack = longest('12h');
  expect(stack.ofType(HOOK)[0].Properties.HeartbeatTimeout).toBe(7200);
  expect(NODE_QUEUE.visibilityTimeout * NODE_QUEUE.maxReceiveCount).toBeGreaterThan(12.5 * 3600);
  for (const deadline of ['12h1s', '0']) expect(() => longest(deadline)).toThrow(/must be from 1s to 12h/);
});

test("it passes cdk-nag's AWS Solutions pack", () => {
  const app = newApp();
  synthesize(withNodes({ autoScalingGroupNames: ['clients'], spotInterruptions: true }), { app });
  expect(new AwsSolutionsChecks().validateScope(app).violations).toEqual([]);
});

test('`vpcEndpoints` adds the one for Auto Scaling', () => {
  const { ofType } = synthesize((scope) =>
    withNodes({ autoScalingGroupNames: ['clients'], vpc: new Vpc(scope, 'Vpc'), vpcEndpoints: true }),
  );
  expect(JSON.stringify(ofType('AWS::EC2::VPCEndpoint'))).toContain('.autoscaling');
});

test("long lists of groups are split over rules that fit EventBridge's limit, or refused", () => {
  const named = (count: number) => Array.from({ length: count }, (_, index) => `${'g'.repeat(100)}${index}`);
  const volumes = { data: { pluginId: 'mkdir' } };
  const { ofType } = synthesize(withNodes({ autoScalingGroupNames: named(30) }, { volumes }));
  for (const rule of ['LifecycleActions', 'Terminations', 'VolumesAutoScaling']) {
    const patterns = ofType('AWS::Events::Rule')
      .filter(({ id }) => id.includes(rule))
      .map(({ Properties }) => Properties.EventPattern);
    expect(patterns.flatMap(({ detail }) => detail.AutoScalingGroupName)).toEqual(named(30));
    expect(Math.max(...patterns.map((one) => JSON.stringify(one).length))).toBeLessThanOrEqual(2048);
  }
  expect(() => synthesize(withNodes({ autoScalingGroupNames: named(40) }))).toThrow(
    /together over 3600 bytes/,
  );
});

test('`nodes` with no source of events, and Spot warnings with no `nodes`, are refused', () => {
  expect(() => synthesize(withNodes({}))).toThrow('nothing tells Steward');
  const manifest = manifestWith({ namespaces: { payments: {} } });
  expect(() => synthesize({ manifest, spotInterruptions: true })).toThrow(/`spotInterruptions` needs/);
});
