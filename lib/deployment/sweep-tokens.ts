import { scheduledToBootstrap } from '../manifest/bootstrap.ts';
import { unscheduledCredentials } from '../manifest/declared-tokens.ts';
import { minutesOfSilence, silenceAlarm, type FunctionDescription } from './description.ts';
import { functionName, metricOfEvent, NEW_FOR_VARIABLE, WIPED_METRIC } from './names.ts';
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
    ...scheduledToBootstrap(manifest.clusters).map(({ secret }) => ({
      service: 'secretsmanager',
      actions: ['CreateSecret'],
      resource: secret,
    })),
  ],
  runsAfter: [rotateToken, syncAcl],
  schedule: { deploymentWaits: true },
  // A longer gap between sweeps, in which a new token could go unseen, raises an alarm of its own.
  environment: (runEvery) => ({ [NEW_FOR_VARIABLE]: String(minutesOfSilence(runEvery)) }),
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
    {
      name: 'NewManagementToken',
      on: { metric: metricOfEvent('Management Token Found'), statistic: 'Maximum' },
      advice:
        'Someone has made a token with management rights by hand. Run `steward audit --remote` to see it. If nobody owns up to it, `steward retire` it, and treat the token that made it as leaked.',
    },
    {
      name: 'ClusterWiped',
      on: { metric: WIPED_METRIC, statistic: 'Maximum' },
      advice:
        'A Nomad cluster has lost its state, and anyone who reaches it can bootstrap it. Act now: `steward status --all --remote` names it. Restore a snapshot, or start afresh with `steward init CLUSTER --bootstrap`.',
    },
    silenceAlarm('SweepSilent', functionName(steward, sweepTokens.name)),
  ],
  workDone: ['Token Revoked'],
};
