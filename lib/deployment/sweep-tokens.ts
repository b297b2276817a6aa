import { unscheduledCredentials } from '../manifest/declared-tokens.ts';
import { silenceAlarm, type FunctionDescription } from './description.ts';
import { functionName } from './names.ts';
import { rotateToken } from './rotate-token.ts';
import { syncAcl } from './sync-acl.ts';

/** infra/tokens.ts has its grants on the tokens' own secrets. */
export const sweepTokens: FunctionDescription = {
  name: 'sweep-tokens',
  constructId: 'SweepTokens',
  purpose: 'Revokes old tokens and mends unhealthy ones',
  // It waits for each rotation that it starts, and a deployment may change every token.
  timeoutSeconds: 720,
  // A cluster that declares no token may still hold one that it used to declare.
  isNeeded: ({ clusters }) => clusters.some(({ credential }) => credential),
  clusters: ({ clusters }) => clusters,
  // It repairs deliveries, and replaces a credential that has no schedule.
  awsAccess: (manifest, options) => [
    ...(rotateToken.awsAccess?.(manifest, options) ?? []),
    ...unscheduledCredentials(manifest).map(({ secret }) => ({
      service: 'secretsmanager',
      // Where there are tokens, it may describe any secret already.
      actions: [
        ...(rotateToken.isNeeded(manifest) ? [] : ['DescribeSecret']),
        'PutSecretValue',
        'UpdateSecretVersionStage',
      ],
      resource: secret,
    })),
  ],
  runsAfter: [rotateToken, syncAcl],
  schedule: { deploymentWaits: true },
  alarms: (steward) => [
    {
      name: 'RotationOverdue',
      on: { metric: 'TokensOverdue', statistic: 'Maximum' },
      advice: `A token should have been rotated, and the sweep could not do it. Run \`steward status --remote\` to see which, and read the log of ${functionName(steward, rotateToken.name)}.`,
    },
    {
      name: 'TokenNearExpiry',
      on: { metric: 'TokensNearExpiry', statistic: 'Maximum' },
      advice: `A token is about to expire or no longer works, and was not replaced. Act now: run \`steward status --remote\`, mend what the log of ${functionName(steward, rotateToken.name)} names, and run \`steward sweep --remote\`.`,
    },
    {
      name: 'SweepFailed',
      on: 'errors',
      advice:
        'A sweep failed, so old tokens may stay valid and unhealthy ones go unseen. Run `steward sweep --remote`, and mend what it names.',
    },
    silenceAlarm('SweepSilent', functionName(steward, sweepTokens.name)),
  ],
  workDone: ['Token Revoked'],
};
