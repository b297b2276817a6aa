import { Key } from 'aws-cdk-lib/aws-kms';
import { CfnPermission } from 'aws-cdk-lib/aws-lambda';
import { CfnRotationSchedule, type ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Stack } from 'aws-cdk-lib/core';
import { Construct, type IDependable } from 'constructs';
import { HOUR } from '../lib/core/clock.ts';
import { declaredTokens, secretNameOf, type DeclaredToken } from '../lib/manifest/declared-tokens.ts';
import { deliveriesOf } from '../lib/manifest/deliveries.ts';
import { allowKeys, allowReading, connectionTo, resourceOf, secretArn } from './secret-access.ts';
import { StewardFunction, type Setting } from './steward-function.ts';
import { OWNER_TAG, TokenSecret } from './token-secret.ts';

/** The tokens' secrets and schedules, and the two functions that look after them. */
export class Tokens extends Construct {
  readonly secrets = new Map<string, ISecret>();
  readonly rotator: StewardFunction;
  readonly sweeper: StewardFunction;
  /** Done once every secret holds a working token. */
  readonly swept: Construct;
  readonly #setting: Setting;
  readonly #tokens: readonly DeclaredToken[];

  constructor(scope: Construct, setting: Setting, after: IDependable[]) {
    super(scope, 'Tokens');
    const { manifest, props } = setting;
    this.#setting = setting;
    this.#tokens = declaredTokens(manifest);
    this.rotator = new StewardFunction(scope, 'rotate-token', setting);
    this.sweeper = new StewardFunction(scope, 'sweep-tokens', setting);
    this.#grantRotation();
    this.#grantSweep();

    // One for all: a permission for each secret would fill the function's policy at about 50.
    const permission = new CfnPermission(this.rotator, 'SecretsManager', {
      action: 'lambda:InvokeFunction',
      functionName: this.rotator.handler.functionArn,
      principal: 'secretsmanager.amazonaws.com',
      sourceAccount: Stack.of(this).account,
    });
    // By its ARN, so that nothing is written into the policy of a key in another stack.
    const encryptionKey = props.encryptionKey && Key.fromKeyArn(this, 'Key ARN', props.encryptionKey.keyArn);

    const schedules = this.#tokens.map((token) => {
      // Logical ids follow the secret's name. A construct's id cannot hold a slash, nor a secret's name a colon.
      const home = new Construct(this, secretNameOf(token.secret).replaceAll('/', ':'));
      const secret = token.isCredential
        ? undefined
        : new TokenSecret(home, 'Secret', {
            secretName: token.secret,
            steward: manifest.name,
            encryptionKey,
            removalPolicy: props.removalPolicy,
          });
      if (secret) this.secrets.set(token.id, secret);
      const { schedule, window } = token.spec.rotation;
      const rotation = new CfnRotationSchedule(home, 'Rotation', {
        secretId: secret?.secretArn ?? token.secret,
        rotationLambdaArn: this.rotator.handler.functionArn,
        rotationRules: { scheduleExpression: schedule, duration: `${window / HOUR}h` },
        // A credential outlives a rollback, and a rotation stranded in it would fail the next deployment. So it is left
        // to the sweep, which starts one only after it has reached the cluster.
        rotateImmediatelyOnUpdate: !token.isCredential,
      });
      rotation.node.addDependency(permission, this.rotator.role, ...after);
      return rotation;
    });
    this.swept = this.sweeper.runRegularly({ after: schedules, wait: props.waitForClusters ?? true });
  }

  #grantRotation(): void {
    const { manifest } = this.#setting;
    const clusters = this.#tokens.flatMap((token) => [
      token.cluster,
      ...deliveriesOf(manifest, token).flatMap((delivery) => delivery.clusters),
    ]);
    allowReading(
      this.rotator,
      this.#setting,
      clusters.flatMap((cluster) => connectionTo(cluster)),
    );
    allowKeys(this.rotator, this.#setting, 'kms:GenerateDataKey');
    this.#allowOnTokens(this.rotator, ['GetSecretValue']);
    this.#allowOnRotated(this.rotator, ['DescribeSecret', 'PutSecretValue', 'UpdateSecretVersionStage']);
  }

  #grantSweep(): void {
    const { sweeper } = this;
    const { clusters } = this.#setting.manifest;
    allowReading(
      sweeper,
      this.#setting,
      clusters.flatMap((cluster) => connectionTo(cluster)),
    );
    // A secret that is gone has no tags, and only a caller who may describe it is told that it is gone.
    sweeper.allow(['secretsmanager:DescribeSecret'], [secretArn(this, '*')]);
    this.#allowOnTokens(sweeper, ['GetSecretValue']);
    this.#allowOnRotated(sweeper, ['RotateSecret']);
    this.#allowOnRotated(sweeper, ['UpdateSecretVersionStage'], {
      'ForAnyValue:StringEquals': { 'secretsmanager:VersionStage': 'AWSPENDING' },
    });
    // Secrets Manager asks this of whoever starts a rotation.
    sweeper.allow(['lambda:InvokeFunction'], [this.rotator.handler.functionArn]);
  }

  #allowOnTokens(user: StewardFunction, actions: string[], conditions = {}): void {
    const owned = { StringEquals: { [`aws:ResourceTag/${OWNER_TAG}`]: this.#setting.manifest.name } };
    user.allow(actions.map(qualified), [secretArn(this, '*')], { ...owned, ...conditions });
    user.excuseWildcard("A secret's value and labels are limited by the manifest's tag.");
  }

  /** The tokens, and the credentials under rotation, whose secrets are not the stack's to tag. */
  #allowOnRotated(user: StewardFunction, actions: string[], conditions?: Record<string, unknown>): void {
    const credentials = this.#tokens.filter(({ isCredential }) => isCredential);
    this.#allowOnTokens(user, actions, conditions);
    user.allow(
      actions.map(qualified),
      credentials.map(({ secret }) => resourceOf(this, secret)),
      conditions,
    );
  }
}

const qualified = (action: string): string => `secretsmanager:${action}`;
