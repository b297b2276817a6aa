import assert from 'node:assert';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Topic, type ITopic } from 'aws-cdk-lib/aws-sns';
import { Stack, type Duration } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import { minutesOfSilence, type AlarmDescription } from '../lib/deployment/description.ts';
import {
  CERTIFICATES_METRIC,
  METRIC_NAMESPACE,
  metricOfEvent,
  sharedService,
} from '../lib/deployment/names.ts';
import type { Deployment } from './deployable.ts';
import type { StewardFunction } from './steward-function.ts';

const { ComparisonOperator, TreatMissingData } = cloudwatch;
const DASHBOARD_WIDTH = 24;

/** The runbook has the same query. */
const WHAT_CHANGED = [
  'filter message in ["ACL Changed", "Token Changed", "Logins Revoked", "Management Token Found"]',
  'fields @timestamp, message, detail.cluster as cluster, detail.startedBy as startedBy, detail.changes.0.action as action, detail.changes.0.kind as kind, coalesce(detail.changes.0.name, detail.name, detail.logins.0.user) as name, detail.changes.0.widens as widens',
  'sort @timestamp desc',
  'limit 200',
];

interface AlarmCondition extends AlarmDescription {
  /** Absent for what every function reports. */
  readonly source?: StewardFunction;
  readonly metric: cloudwatch.Metric;
}

const metricOf = ({ name }: { name: string }, metricName: string, statistic = 'Sum'): cloudwatch.Metric =>
  new cloudwatch.Metric({
    namespace: METRIC_NAMESPACE,
    metricName,
    dimensionsMap: { service: name },
    statistic,
  });

function watchedMetric(source: StewardFunction, { on }: AlarmDescription): cloudwatch.Metric {
  if (typeof on === 'object') return metricOf(source, on.metric, on.statistic);
  if (on === 'errors') return source.handler.metricErrors();
  if (on === 'silence') return metricOf(source, 'Runs');
  const deadLetters = source.queue?.deadLetterQueue?.queue;
  assert(deadLetters, `${source.name} has an alarm on dead letters, and no queue`);
  return deadLetters.metricApproximateNumberOfMessagesVisible();
}

/**
 * Longer than the time between runs, so that a lasting fault is one alarm and not a string of them. Each period is the
 * CDK's usual five minutes, which is short because CloudWatch looks back over a few extra ones when data is missing.
 */
function periodsOf({ on, metric }: AlarmCondition, runEvery: Duration): number {
  const silence = minutesOfSilence(runEvery.toMinutes());
  return Math.ceil((on === 'silence' ? silence : silence / 2) / metric.period.toMinutes());
}

function certificateCondition(steward: string): AlarmCondition {
  const on = { metric: CERTIFICATES_METRIC, statistic: 'Maximum' } as const;
  return {
    name: 'CertificateNearExpiry',
    on,
    metric: metricOf({ name: sharedService(steward) }, on.metric, on.statistic),
    advice: `A CA, client or server certificate expires within 14 days, and Steward then cannot reach its cluster. Run \`steward status --all --remote --name ${steward}\` to see which, and renew it.`,
  };
}

/** The alarms and the dashboard. */
export class Monitoring extends Construct {
  readonly topic: ITopic;

  constructor(scope: Construct, { manifest, props, runEvery }: Deployment, functions: StewardFunction[]) {
    super(scope, 'Monitoring');
    const prefix = `steward-${manifest.name}`;
    const conditions: AlarmCondition[] = functions.flatMap((source) =>
      source.description
        .alarms(manifest.name)
        .map((alarm) => ({ ...alarm, source, metric: watchedMetric(source, alarm) })),
    );
    conditions.push(certificateCondition(manifest.name));
    this.topic = props.alarmTopic ?? this.#newTopic();
    const alarms =
      props.alarms === false ? [] : conditions.map((condition) => this.#alarm(prefix, condition, runEvery));
    if (props.dashboard !== false) this.#dashboard(prefix, functions, conditions, alarms);
  }

  #newTopic(): Topic {
    const topic = new Topic(this, 'Topic', { enforceSSL: true });
    // A topic with a policy of its own has lost the default one, which lets the account's alarms publish.
    topic.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    return topic;
  }

  #alarm(prefix: string, condition: AlarmCondition, runEvery: Duration): cloudwatch.Alarm {
    const { name, on, advice, source, metric } = condition;
    const periods = periodsOf(condition, runEvery);
    const isSilence = on === 'silence';
    const alarm = new cloudwatch.Alarm(this, name, {
      alarmName: `${prefix}-${name}`,
      alarmDescription: advice,
      metric,
      threshold: 1,
      evaluationPeriods: periods,
      datapointsToAlarm: isSilence ? periods : 1,
      comparisonOperator: isSilence
        ? ComparisonOperator.LESS_THAN_THRESHOLD
        : ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      treatMissingData: isSilence ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
    });
    alarm.addAlarmAction(new SnsAction(this.topic));
    // Made any earlier, it would go off before the first run.
    if (isSilence && source?.schedule) alarm.node.addDependency(source.schedule);
    return alarm;
  }

  #dashboard(
    prefix: string,
    functions: StewardFunction[],
    conditions: AlarmCondition[],
    alarms: cloudwatch.Alarm[],
  ): void {
    const graph = (title: string, left: cloudwatch.IMetric[]): cloudwatch.GraphWidget =>
      new cloudwatch.GraphWidget({ title, left, width: DASHBOARD_WIDTH / 3 });
    const workDone = functions.flatMap((source) =>
      source.description.workDone.map((type) => metricOf(source, metricOfEvent(type)).with({ label: type })),
    );
    const faults = conditions
      .filter(({ on }) => on !== 'silence')
      .map(({ name, metric }) => metric.with({ label: name }));
    const durations = functions.map(({ handler, description }) =>
      handler.metricDuration({ statistic: 'Maximum', label: description.name }),
    );

    // Dashboards' names are shared by all regions.
    const dashboard = new cloudwatch.Dashboard(this, 'Dashboard', {
      dashboardName: `${prefix}-${Stack.of(this).region}`,
      start: '-P1D',
    });
    if (alarms.length > 0) {
      dashboard.addWidgets(
        new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms, width: DASHBOARD_WIDTH }),
      );
    }
    dashboard.addWidgets(
      graph('Work done', workDone),
      graph('Faults', faults),
      graph('Longest run', durations),
    );
    dashboard.addWidgets(
      new cloudwatch.LogQueryWidget({
        title: 'What changed?',
        logGroupNames: functions.map(({ logs }) => logs.logGroupName),
        queryLines: WHAT_CHANGED,
        width: DASHBOARD_WIDTH,
        height: 9,
      }),
    );
    dashboard.addWidgets(
      new cloudwatch.LogQueryWidget({
        title: 'Warnings and errors',
        logGroupNames: functions.map(({ logs }) => logs.logGroupName),
        queryLines: [
          'fields @timestamp, service, subject, message',
          'filter level in ["WARN", "ERROR"]',
          'sort @timestamp desc',
          'limit 100',
        ],
        width: DASHBOARD_WIDTH,
        height: 9,
      }),
    );
    for (const { description, logs } of functions) {
      if (!description.query) continue;
      const placed = { logGroupNames: [logs.logGroupName], width: DASHBOARD_WIDTH };
      dashboard.addWidgets(new cloudwatch.LogQueryWidget({ ...description.query, ...placed }));
    }
  }
}
