import { Rule, type RuleProps } from 'aws-cdk-lib/aws-events';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Duration } from 'aws-cdk-lib/core';
import type { Construct, IDependable } from 'constructs';
import {
  AUTO_SCALING,
  EC2,
  VOLUME_QUEUE,
  VOLUME_RELEASED,
  VOLUME_REQUESTED,
} from '../events/volume-triggers.ts';
import { volumeSecrets } from '../lib/manifest/volumes.ts';
import { clustersWithVolumes } from '../lib/volumes/plan.ts';
import { allowReading, connectionTo } from './secret-access.ts';
import { StewardFunction, type Setting } from './steward-function.ts';

const PROTECTED = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };

/** Provisions volumes: at a deployment, by the clock, and for the events that its queue brings. */
export class Volumes extends StewardFunction {
  readonly deadLetters: Queue;
  readonly #queue: Queue;

  constructor(scope: Construct, setting: Setting, after: IDependable[]) {
    super(scope, 'provision-volumes', setting);
    const { manifest, props } = setting;
    const references = clustersWithVolumes(manifest).flatMap((cluster) => [
      ...connectionTo(cluster, cluster.volumeCredential),
      ...volumeSecrets(cluster),
    ]);
    allowReading(this, setting, references);
    // A node that is down or has yet to join is routine, and no reason to roll a deployment back.
    const started = this.runRegularly({ after, wait: false });

    this.deadLetters = new Queue(this, 'DeadLetters', { ...PROTECTED, retentionPeriod: Duration.days(14) });
    this.#queue = new Queue(this, 'Queue', {
      ...PROTECTED,
      visibilityTimeout: Duration.seconds(VOLUME_QUEUE.visibilityTimeout),
      deadLetterQueue: { queue: this.deadLetters, maxReceiveCount: VOLUME_QUEUE.maxReceiveCount },
    });
    this.allow(['sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ReceiveMessage'], [this.#queue.queueArn]);
    const polling = this.handler.addEventSourceMapping('Events', {
      eventSourceArn: this.#queue.queueArn,
      reportBatchItemFailures: true,
      // The least there is. A batch's volumes are made side by side, and more runs would only repeat one another.
      maxConcurrency: 2,
    });
    polling.node.addDependency(started);

    this.#enqueue('Requests', {
      eventBus: props.eventBus,
      eventPattern: { detailType: [VOLUME_REQUESTED, VOLUME_RELEASED], detail: { steward: [manifest.name] } },
    });
    // AWS sends its own events to the default bus alone.
    if (props.autoScalingGroupNames?.length) {
      this.#enqueue('AutoScaling', {
        eventPattern: {
          source: [AUTO_SCALING.source],
          detailType: [AUTO_SCALING.launched, AUTO_SCALING.terminated],
          detail: { AutoScalingGroupName: [...props.autoScalingGroupNames] },
        },
      });
    }
    if (props.ec2StateChanges) {
      this.#enqueue('Instances', {
        eventPattern: {
          source: [EC2.source],
          detailType: [EC2.stateChanged],
          detail: { state: [...EC2.states] },
        },
      });
    }
  }

  #enqueue(id: string, when: Pick<RuleProps, 'eventBus' | 'eventPattern'>): void {
    new Rule(this, id, when).addTarget(new SqsQueue(this.#queue));
  }
}
