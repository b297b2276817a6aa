import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Topic, type ITopic } from 'aws-cdk-lib/aws-sns';
import { Stack } from 'aws-cdk-lib/core';
import { Construct } from 'constructs';
import type { EventType } from '../events/outgoing.ts';
import { metricOfEvent } from '../lib/deployment/names.ts';
import { functionsOf, metricOf, signalsOf, type Parts, type Signal } from './signals.ts';
import type { Setting, StewardFunction } from './steward-function.ts';

const { ComparisonOperator, TreatMissingData } = cloudwatch;
const DASHBOARD_WIDTH = 24;

/** The alarms and the dashboard. */
export class Monitoring extends Construct {
  readonly topic: ITopic;

  constructor(scope: Construct, { manifest, props, runEvery }: Setting, parts: Parts) {
    super(scope, 'Monitoring');
    const prefix = `steward-${manifest.name}`;
    const signals = signalsOf(parts, runEvery);
    this.topic = props.alarmTopic ?? this.#newTopic();
    const alarms = props.alarms === false ? [] : signals.map((signal) => this.#alarm(prefix, signal));
    if (props.dashboard !== false) this.#dashboard(prefix, parts, signals, alarms);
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

  #alarm(prefix: string, { name, metric, advice, expectedAfter }: Signal): cloudwatch.Alarm {
    const alarm = new cloudwatch.Alarm(this, name, {
      alarmName: `${prefix}-${name}`,
      alarmDescription: advice,
      metric,
      threshold: 1,
      evaluationPeriods: 1,
      comparisonOperator: expectedAfter
        ? ComparisonOperator.LESS_THAN_THRESHOLD
        : ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
      treatMissingData: expectedAfter ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
    });
    alarm.addAlarmAction(new SnsAction(this.topic));
    if (expectedAfter) alarm.node.addDependency(expectedAfter);
    return alarm;
  }

  #dashboard(prefix: string, parts: Parts, signals: Signal[], alarms: cloudwatch.Alarm[]): void {
    const functions = functionsOf(parts);
    const graph = (title: string, left: cloudwatch.IMetric[]): cloudwatch.GraphWidget =>
      new cloudwatch.GraphWidget({ title, left, width: DASHBOARD_WIDTH / 3 });
    const counts = (of: StewardFunction | undefined, ...types: EventType[]): cloudwatch.Metric[] =>
      of ? types.map((type) => metricOf(of, metricOfEvent(type)).with({ label: type })) : [];
    const faults = signals.filter(({ expectedAfter }) => !expectedAfter);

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
      graph('Work done', [
        ...counts(parts.tokens?.rotator, 'Token Rotated'),
        ...counts(parts.tokens?.sweeper, 'Token Revoked'),
        ...counts(parts.acl, 'ACL Changed'),
        ...counts(parts.volumes, 'Volume Ready', 'Volume Removed'),
      ]),
      graph(
        'Faults',
        faults.map(({ name, metric }) => metric.with({ label: name })),
      ),
      graph(
        'Longest run',
        functions.map(({ handler, kind }) => handler.metricDuration({ statistic: 'Maximum', label: kind })),
      ),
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
  }
}
