import { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import { Duration } from 'aws-cdk-lib/core';
import type { IDependable } from 'constructs';
import { METRIC_NAMESPACE, metricOfEvent } from '../lib/deployment/names.ts';
import type { AclSync } from './acl-sync.ts';
import type { StewardFunction } from './steward-function.ts';
import type { Tokens } from './tokens.ts';
import type { Volumes } from './volumes.ts';

export interface Parts {
  readonly acl: AclSync | undefined;
  readonly tokens: Tokens | undefined;
  readonly volumes: Volumes | undefined;
}

/** A way of being unwell. */
export interface Signal {
  readonly name: string;
  readonly metric: Metric;
  /** What it means, and what to do. */
  readonly advice: string;
  /** For a metric whose absence is the trouble: what starts it. */
  readonly expectedAfter?: IDependable | undefined;
}

export const functionsOf = ({ acl, tokens, volumes }: Parts): StewardFunction[] =>
  [tokens?.rotator, tokens?.sweeper, acl, volumes].filter((one) => one !== undefined);

export const metricOf = ({ name }: StewardFunction, metricName: string, statistic = 'Sum'): Metric =>
  new Metric({ namespace: METRIC_NAMESPACE, metricName, dimensionsMap: { service: name }, statistic });

/** None is about a single token, so their number never grows. */
export function signalsOf({ acl, tokens, volumes }: Parts, runEvery: Duration): Signal[] {
  // Longer than the time between runs, so that a lasting fault is one alarm and not a string of them.
  const period = Duration.minutes(2 * Math.max(15, runEvery.toMinutes()));
  // Unlike Steward's own counts, Lambda's also sees a timeout and a crash.
  const errorsOf = ({ handler }: StewardFunction): Metric => handler.metricErrors({ period });
  const silence = (name: string, of: StewardFunction): Signal => ({
    name,
    metric: metricOf(of, 'Runs').with({ period: period.plus(period) }),
    advice: `${of.name} has stopped finishing its scheduled runs. Check that its EventBridge rule is enabled and that Lambda is not throttling it, then read its log.`,
    expectedAfter: of.schedule,
  });

  const ofTokens = ({ rotator, sweeper }: Tokens): Signal[] => [
    {
      name: 'RotationFailed',
      metric: errorsOf(rotator),
      advice: `A rotation failed, and the old token is still current. Read the reason in the log of ${rotator.name}, mend it, and run \`steward sweep --remote\`.`,
    },
    {
      name: 'RotationOverdue',
      metric: metricOf(sweeper, 'TokensOverdue', 'Maximum').with({ period }),
      advice: `A token should have been rotated, and the sweep could not do it. Run \`steward status --remote\` to see which, and read the log of ${rotator.name}.`,
    },
    {
      name: 'TokenNearExpiry',
      metric: metricOf(sweeper, 'TokensNearExpiry', 'Maximum').with({ period }),
      advice: `A token is about to expire or no longer works, and was not replaced. Act now: run \`steward status --remote\`, mend what the log of ${rotator.name} names, and run \`steward sweep --remote\`.`,
    },
    {
      name: 'SweepFailed',
      metric: errorsOf(sweeper),
      advice:
        'A sweep failed, so old tokens may stay valid and unhealthy ones go unseen. Run `steward sweep --remote`, and mend what it names.',
    },
    silence('SweepSilent', sweeper),
  ];
  const ofAcl = (sync: AclSync): Signal[] => [
    {
      name: 'SyncFailed',
      metric: errorsOf(sync),
      advice:
        'Policies, roles or auth methods may differ from the manifest. Run `steward apply --remote --only acl`, and mend what it names.',
    },
    silence('SyncSilent', sync),
  ];
  const ofVolumes = (provisioner: Volumes): Signal[] => [
    {
      name: 'VolumeFailed',
      metric: metricOf(provisioner, metricOfEvent('Volume Failed')).with({ period }),
      advice: `A volume could not be provisioned, or a request was refused. Read the "Volume Failed" line in the log of ${provisioner.name}, and run \`steward plan --remote --only volumes\`.`,
    },
    {
      name: 'DeadLetters',
      metric: provisioner.deadLetters.metricApproximateNumberOfMessagesVisible({ period }),
      advice: `Volume events went unanswered. Read the log of ${provisioner.name} for a crash or a timeout, mend it, and redrive the dead-letter queue from the SQS console.`,
    },
    silence('VolumesSilent', provisioner),
  ];
  return [tokens ? ofTokens(tokens) : [], acl ? ofAcl(acl) : [], volumes ? ofVolumes(volumes) : []].flat();
}
