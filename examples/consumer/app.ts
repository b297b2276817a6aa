// An ECS task and an ECS service that read a token.
// From the root of a clone: npx cdk synth --app "npx tsx examples/consumer/app.ts"

import * as ecs from 'aws-cdk-lib/aws-ecs';
import { Rule } from 'aws-cdk-lib/aws-events';
import { AwsApi } from 'aws-cdk-lib/aws-events-targets';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Key } from 'aws-cdk-lib/aws-kms';
import { App, Stack } from 'aws-cdk-lib/core';
import { Steward } from 'nomad-steward';

const app = new App();

const encryptionKey = new Key(new Stack(app, 'Keys'), 'Tokens', { enableKeyRotation: true });

const steward = new Steward(new Stack(app, 'Steward'), 'Steward', {
  manifest: 'examples/minimal/steward.yaml',
  encryptionKey,
});

// ECS reads the secret when a task starts, which suits a task that ends before the token's grace does.
new ecs.FargateTaskDefinition(new Stack(app, 'Deployer'), 'Task').addContainer('nomad', {
  image: ecs.ContainerImage.fromRegistry('hashicorp/nomad:1.11'),
  command: ['job', 'status'],
  secrets: {
    NOMAD_ADDR: ecs.Secret.fromSecretsManager(steward.token('apps/ci'), 'address'),
    NOMAD_TOKEN: ecs.Secret.fromSecretsManager(steward.token('apps/ci'), 'secret_id'),
  },
});

// A service outlives the grace, so each rotation redeploys it. The old token works until the new tasks are up.
const stack = new Stack(app, 'Listener');
const taskDefinition = new ecs.FargateTaskDefinition(stack, 'Task');
taskDefinition.addContainer('listener', {
  image: ecs.ContainerImage.fromRegistry('hashicorp/nomad:1.11'),
  command: ['operator', 'api', '/v1/event/stream?topic=Job'],
  secrets: {
    NOMAD_ADDR: ecs.Secret.fromSecretsManager(steward.token('apps/ci'), 'address'),
    NOMAD_TOKEN: ecs.Secret.fromSecretsManager(steward.token('apps/ci'), 'secret_id'),
  },
});
const cluster = new ecs.Cluster(stack, 'Cluster');
const service = new ecs.FargateService(stack, 'Service', { cluster, taskDefinition, minHealthyPercent: 100 });

new Rule(stack, 'TokenRotated', {
  eventPattern: {
    source: ['nomad-steward'],
    detailType: ['Token Rotated'],
    detail: { secretArn: [steward.token('apps/ci').secretArn] },
  },
  targets: [
    new AwsApi({
      service: 'ECS',
      action: 'updateService',
      parameters: { cluster: cluster.clusterArn, service: service.serviceName, forceNewDeployment: true },
      policyStatement: new PolicyStatement({
        actions: ['ecs:UpdateService'],
        resources: [service.serviceArn],
      }),
    }),
  ],
});
