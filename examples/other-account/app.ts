// A role in another account reads a token. From the root of a clone: npx cdk synth --app "npx tsx examples/other-account/app.ts"

import { ArnPrincipal } from 'aws-cdk-lib/aws-iam';
import { Key, ViaServicePrincipal } from 'aws-cdk-lib/aws-kms';
import { App, CfnOutput, Stack, Validations } from 'aws-cdk-lib/core';
import { Steward } from 'nomad-steward';

const stack = new Stack(new App(), 'Steward', { env: { account: '111111111111', region: 'us-east-1' } });
const reader = new ArnPrincipal('arn:aws:iam::222222222222:role/deployer');

// No other account can use Secrets Manager's own key.
const encryptionKey = new Key(stack, 'Tokens', { enableKeyRotation: true });
const steward = new Steward(stack, 'Steward', { manifest: 'examples/minimal/steward.yaml', encryptionKey });

const secret = steward.token('apps/ci');
secret.grantRead(reader);
encryptionKey.grantDecrypt(new ViaServicePrincipal(`secretsmanager.${stack.region}.amazonaws.com`, reader));
Validations.of(secret).acknowledge({ id: 'nomad-steward:key-policy', reason: 'The key admits the reader.' });

// The reader's own policy needs both, and a name alone finds no secret in another account.
new CfnOutput(stack, 'SecretArn', { value: secret.secretArn });
new CfnOutput(stack, 'KeyArn', { value: encryptionKey.keyArn });
