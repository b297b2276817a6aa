// What a person or a pipeline needs from IAM to run the CLI. Tests hold it against the calls that the CLI makes.

import * as functions from '../../lib/deployment/functions.ts';
import { functionName } from '../../lib/deployment/names.ts';
import { bucketsPath } from '../../lib/snapshots/layout.ts';

export interface Statement {
  readonly Action: readonly string[];
  readonly Resource: readonly string[];
  readonly Condition?: object;
}

export interface Task {
  readonly title: string;
  readonly summary: string;
  readonly statements: readonly Statement[];
}

/** What a reader replaces in the statements. */
export const PLACEHOLDERS = {
  REGION: "The deployment's region",
  ACCOUNT: 'Its account',
  NAME: "The manifest's `name`",
  SECRET:
    'Each secret that the manifest names outside `NAME/`: a credential, a `secretName`, a reference or a place in `deliver`',
  PARAMETER: 'Each parameter that the manifest names, without its first `/`',
  BUCKET: "A cluster's `snapshots.bucket`, or the bucket that the stack made",
  KEY: 'The id of each customer key that encrypts any of those. The stack makes one for its bucket',
  BUS: 'The bus in `STEWARD_EVENT_BUS`',
};

const arn = (service: string, resource: string): string => `arn:aws:${service}:REGION:ACCOUNT:${resource}`;

const allow = (service: string, actions: string[], Resource: string[]): Statement => ({
  Action: actions.map((action) => `${service}:${action}`),
  Resource,
});

const onSecrets = (...actions: string[]): Statement =>
  allow('secretsmanager', actions, [
    arn('secretsmanager', 'secret:NAME/*'),
    arn('secretsmanager', 'secret:SECRET-??????'),
  ]);

const onParameters = (...actions: string[]): Statement =>
  allow('ssm', actions, [arn('ssm', 'parameter/PARAMETER')]);

const onBucket = (...actions: string[]): Statement => allow('s3', actions, ['arn:aws:s3:::BUCKET']);

const onSnapshots = (...actions: string[]): Statement =>
  allow('s3', actions, ['arn:aws:s3:::BUCKET/steward/ACCOUNT/REGION/NAME/*']);

const onKeys = (...actions: string[]): Statement => ({
  ...allow('kms', actions, [arn('kms', 'key/KEY')]),
  Condition: {
    StringEquals: {
      'kms:ViaService': ['s3', 'secretsmanager', 'ssm'].map((service) => `${service}.REGION.amazonaws.com`),
    },
  },
});

/** Each by its whole name, since `steward-prod-*` would take in the deployment `prod-eu`. */
const invoke = (invoked: readonly { name: string }[]): Statement =>
  allow(
    'lambda',
    ['InvokeFunction'],
    invoked.map(({ name }) => arn('lambda', `function:${functionName('NAME', name)}`)),
  );

export const TASKS = {
  read: {
    title: 'Read only',
    summary: `For \`plan\`, \`status\`, \`audit\`, \`who-can\`, \`logins\`, \`import\`, \`exec\`, \`watch\` and
\`snapshot list\`, without \`--remote\`. It changes nothing in AWS.
But it reads Steward's credentials, so **its holder can do anything in the clusters**.`,
    statements: [
      onSecrets('DescribeSecret', 'GetSecretValue'),
      onParameters('GetParameter'),
      allow('ssm', ['GetParametersByPath'], [arn('ssm', `parameter${bucketsPath('NAME')}`)]),
      onBucket('GetBucketPublicAccessBlock', 'ListBucketVersions'),
      onKeys('Decrypt'),
    ],
  },
  daily: {
    title: 'Daily work',
    summary: `Add this to the policy above for \`apply\`, \`rotate\`, \`sweep\`, \`retire\`, \`snapshot save\` and \`--remote\`.
Someone who always passes \`--remote\` needs only its first statement, and then reads no secret.
IAM cannot limit that statement to dry runs.`,
    statements: [
      // Secrets Manager starts a rotation only for a caller who may invoke the rotation function.
      invoke(Object.values(functions).filter((one) => one !== functions.issueToken)),
      onSecrets('PutSecretValue', 'RotateSecret', 'UpdateSecretVersionStage'),
      onParameters('GetParameterHistory', 'PutParameter'),
      onSnapshots('AbortMultipartUpload', 'PutObject'),
      onKeys('Encrypt', 'GenerateDataKey'),
      allow('events', ['PutEvents'], [arn('events', 'event-bus/BUS')]),
    ],
  },
  setUp: {
    title: 'First set-up and emergencies',
    summary: `Add this to both policies above for \`init\`, \`uninstall\`, \`--create\`, \`import --secrets\`,
\`snapshot save --prune\`, \`snapshot verify\` and
\`snapshot restore\`. \`import --secrets\` must also be able to read the secrets under its prefix, and \`--from\` that folder.`,
    statements: [
      onSecrets('CreateSecret'),
      allow('secretsmanager', ['ListSecrets'], ['*']),
      onBucket('ListBucketMultipartUploads'),
      onSnapshots('DeleteObjectVersion', 'GetObject'),
    ],
  },
  login: {
    title: 'Short tokens',
    summary: "`login` needs this alone. The caller's role must also be among the entry's `awsRoles`.",
    statements: [invoke([functions.issueToken])],
  },
} satisfies Record<string, Task>;

export const policyOf = ({ statements }: Task): object => ({
  Version: '2012-10-17',
  Statement: statements.map((statement) => ({ Effect: 'Allow', ...statement })),
});
