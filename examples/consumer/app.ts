// An ECS task that reads a token. From the root of a clone: npx cdk synth --app "npx tsx examples/consumer/app.ts"

import * as ecs from 'aws-cdk-lib/aws-ecs';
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
