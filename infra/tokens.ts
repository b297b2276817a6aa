import { Key } from 'aws-cdk-lib/aws-kms';
import { CfnPermission } from 'aws-cdk-lib/aws-lambda';
import {
  CfnRotationSchedule,
  type CfnRotationScheduleProps,
  type ISecret,
} from 'aws-cdk-lib/aws-secretsmanager';
import { Stack, Token } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { parseSecretArn, regionOf } from '../lib/clients/aws/secret-arn.ts';
import { HOUR } from '../lib/core/clock.ts';
import { digest } from '../lib/core/digest.ts';
import { StewardError } from '../lib/core/errors.ts';
import { BEFORE_SCHEDULES_ALIAS } from '../lib/deployment/names.ts';
import { declaredTokens, type DeclaredToken } from '../lib/manifest/declared-tokens.ts';
import type { Deployment } from './deployable.ts';
import { findSecret, isExisting } from './existing-secrets.ts';
import { resourcesOf, secretArn } from './secret-access.ts';
import type { StewardFunction } from './steward-function.ts';
import { OWNER_TAG, TokenSecret } from './token-secret.ts';
import { ChangeTrigger } from './triggers.ts';

const rotationRulesOf = ({
  spec: { rotation },
}: DeclaredToken): CfnRotationSchedule.RotationRulesProperty => ({
  scheduleExpression: rotation.schedule,
  duration: `${rotation.window / HOUR}h`,
});

/** Secrets Manager calls a rotation function in the secret's own region. */
function requireSameRegion(scope: Construct, { secret }: DeclaredToken): void {
  const { region } = Stack.of(scope);
  if (Token.isUnresolved(region) || (regionOf(secret) ?? region) === region) return;
  throw new StewardError(
    'undeployable',
    `The secret ${secret} is rotated, and is not in the stack's region`,
    {
      remedy: `Keep it in ${region}, or rotate it from a stack in its own region.`,
    },
  );
}

/** The tokens' secrets and rotation schedules, and what the two token functions may do to them. */
export class Tokens extends Construct {
  readonly secrets = new Map<string, ISecret>();
  readonly #steward: string;
  /** The tokens whose secrets are not the stack's to make or tag. */
  readonly #existing: readonly DeclaredToken[];

  constructor(
    scope: Construct,
    { manifest, props }: Deployment,
    rotator: StewardFunction,
    sweeper: StewardFunction,
  ) {
    super(scope, 'Tokens');
    this.#steward = manifest.name;
    const tokens = declaredTokens(manifest);
    this.#existing = tokens.filter((token) => isExisting(token, props));
    this.#grantRotation(rotator);
    this.#grantSweep(sweeper, rotator);

    // One for all: a permission for each secret would fill the function's policy at about 50.
    const permission = new CfnPermission(rotator, 'SecretsManager', {
      action: 'lambda:InvokeFunction',
      functionName: rotator.handler.functionArn,
      principal: 'secretsmanager.amazonaws.com',
      sourceAccount: Stack.of(this).account,
    });
    // Secrets Manager refuses to change a schedule while a rotation is pending, which would also fail the rollback.
    const beforeSchedules = new ChangeTrigger(sweeper, 'BeforeSchedules', {
      handler: sweeper.handler,
      aliasName: BEFORE_SCHEDULES_ALIAS,
      change: digest(Object.fromEntries(tokens.map((token) => [token.secret, this.#scheduleOf(token)]))),
    });
    beforeSchedules.node.addDependency(permission, rotator.prerequisites);
    // By its ARN, so that nothing is written into the policy of a key in another stack.
    const encryptionKey = props.encryptionKey && Key.fromKeyArn(this, 'Key ARN', props.encryptionKey.keyArn);

    const secretOf = (token: DeclaredToken, tokenScope: Construct): ISecret | undefined => {
      if (token.isCredential) return undefined;
      if (this.#existing.includes(token)) return findSecret(tokenScope, token.secret, rotator.name, props);
      return new TokenSecret(tokenScope, 'Secret', {
        secretName: token.secret,
        steward: manifest.name,
        encryptionKey,
        removalPolicy: props.removalPolicy,
      });
    };

    for (const token of tokens) {
      requireSameRegion(this, token);
      // Logical ids follow the secret's name. A construct's id cannot hold a slash, nor a secret's name a colon.
      // An ARN with no suffix is used whole. Do not shorten it: a new logical id would turn its rotation off.
      const name = parseSecretArn(token.secret)?.name ?? token.secret;
      const tokenScope = new Construct(this, name.replaceAll('/', ':'));
      const secret = secretOf(token, tokenScope);
      if (secret) this.secrets.set(token.id, secret);
      const rotation = new CfnRotationSchedule(tokenScope, 'Rotation', {
        secretId: secret?.secretArn ?? token.secret,
        rotationLambdaArn: rotator.handler.functionArn,
        ...this.#scheduleOf(token),
      });
      rotation.node.addDependency(permission, rotator.role, rotator.prerequisites, beforeSchedules);
      // The deployment's sweep is what waits until every secret holds a working token.
      sweeper.prerequisites.add(rotation);
    }
  }

  #scheduleOf(token: DeclaredToken): Omit<CfnRotationScheduleProps, 'secretId'> {
    return {
      rotationRules: rotationRulesOf(token),
      // An existing secret outlives a rollback, and a rotation stranded in it would fail the next deployment. So it is
      // left to the sweep, which starts one only after it has reached the cluster.
      rotateImmediatelyOnUpdate: !this.#existing.includes(token),
    };
  }

  #grantRotation(rotator: StewardFunction): void {
    rotator.allowOnKeys('kms:GenerateDataKey');
    rotator.allowOnReplicaKeys();
    this.#allowOnRotated(rotator, [
      'DescribeSecret',
      'GetSecretValue',
      'PutSecretValue',
      'UpdateSecretVersionStage',
    ]);
  }

  #grantSweep(sweeper: StewardFunction, rotator: StewardFunction): void {
    // A secret that is gone has no tags, and only a caller who may describe it is told that it is gone.
    sweeper.allow(['secretsmanager:DescribeSecret'], [secretArn(this, '*')]);
    this.#allowOnRotated(sweeper, ['GetSecretValue', 'RotateSecret']);
    this.#allowOnRotated(sweeper, ['UpdateSecretVersionStage'], {
      'ForAnyValue:StringEquals': { 'secretsmanager:VersionStage': 'AWSPENDING' },
    });
    // Secrets Manager asks this of whoever starts a rotation.
    sweeper.allow(['lambda:InvokeFunction'], [rotator.handler.functionArn]);
  }

  /** On the secrets that have the manifest's tag, and by name on the others. Each call names them all again. */
  #allowOnRotated(grantee: StewardFunction, actions: string[], conditions?: Record<string, unknown>): void {
    const owned = { StringEquals: { [`aws:ResourceTag/${OWNER_TAG}`]: this.#steward } };
    grantee.allow(actions.map(qualified), [secretArn(this, '*')], { ...owned, ...conditions });
    grantee.acknowledgeWildcard("A secret's value and labels are limited by the manifest's tag.");
    const named = (isCredential: boolean): string[] =>
      this.#existing
        .filter((token) => token.isCredential === isCredential)
        .flatMap(({ secret }) => resourcesOf(this, secret));
    grantee.allow(actions.map(qualified), named(false), conditions);
    // A function may read its clusters' credentials already.
    const others = actions.filter((action) => action !== 'GetSecretValue');
    grantee.allow(others.map(qualified), named(true), conditions);
  }
}

const qualified = (action: string): string => `secretsmanager:${action}`;
