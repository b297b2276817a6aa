import { Template } from 'aws-cdk-lib/assertions';
import { Duration, Stack } from 'aws-cdk-lib/core';
import { expect, test } from 'vitest';
import { StewardFunction } from '../../infra/steward-function.ts';
import { syncAcl } from '../../lib/deployment/functions.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { grantsIn } from './iam.ts';
import { ACCOUNT, evaluate, manifestWith, newApp, REGION, synthesize } from './synthesize.ts';

const grantsOf = ({ Properties }: any) =>
  grantsIn(evaluate(Properties.PolicyDocument, () => '')).map(
    ({ action, resource }) => `${action} ${resource}`,
  );

test('sync-acl may read the credential of a cluster that has only tokens, since a request may prune it', () => {
  const { name, clusters } = manifestWith({ namespaces: { payments: {} } });
  const edge = manifestWith({ credential: { secret: 'edge' }, tokens: { ci: { policies: ['deploy'] } } })
    .clusters.apps;
  const { ofType } = synthesize({ manifest: { name, clusters: { ...clusters, edge } } });
  expect(grantsOf(ofType('AWS::IAM::Policy').find(({ id }) => id.includes('SyncAcl')))).toContain(
    `secretsmanager:GetSecretValue arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:edge-??????`,
  );
});

test("a description's AWS access is granted on the resources that it names", () => {
  const group = 'autoScalingGroup:*:autoScalingGroupName/clients';
  const shared = 'arn:aws:ssm:eu-west-1:210987654321:parameter/shared';
  const awsAccess = () => [
    { service: 'secretsmanager', actions: ['PutSecretValue'], resource: 'ci' },
    ...['/prod/ci', 'bare', shared].map((resource) => ({
      service: 'ssm',
      actions: ['PutParameter'],
      resource,
    })),
    { service: 'autoscaling', actions: ['CompleteLifecycleAction'], resource: group },
  ];
  const stack = new Stack(newApp(), 'Stack');
  const manifest = manifestWith({});
  const deployment = {
    ...loadManifest(manifest),
    props: { manifest },
    network: undefined,
    site: { account: ACCOUNT, region: REGION, stackBuckets: [] },
    runEvery: Duration.minutes(15),
  };
  const made = new StewardFunction(stack, { ...syncAcl, awsAccess }, deployment);

  const [policy] = Object.values(Template.fromStack(Stack.of(made)).findResources('AWS::IAM::Policy'));
  expect(grantsOf(policy).slice(-5)).toEqual([
    `secretsmanager:PutSecretValue arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:ci-??????`,
    `ssm:PutParameter arn:aws:ssm:${REGION}:${ACCOUNT}:parameter/prod/ci`,
    `ssm:PutParameter arn:aws:ssm:${REGION}:${ACCOUNT}:parameter/bare`,
    `ssm:PutParameter ${shared}`,
    `autoscaling:CompleteLifecycleAction arn:aws:autoscaling:${REGION}:${ACCOUNT}:${group}`,
  ]);
});
