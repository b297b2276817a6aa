import type { Queue } from '../../sandbox/aws/queue.ts';
import type { Aws } from '../../sandbox/aws/stand-in.ts';
import type { SandboxStack } from './cloudformation.ts';

/** Patterns of exact values, which are all that Steward's rules have. patterns.test.ts checks them on moto. */
const matches = (pattern, event): boolean =>
  Object.entries(pattern).every(([key, wanted]) =>
    Array.isArray(wanted) ? wanted.includes(event?.[key]) : matches(wanted, event?.[key]),
  );

/**
 * Gives a deployed stack's hooks to Auto Scaling, and carries events by its rules, through its queues, to its functions.
 * Visibility timeouts pass `speed` times faster than they say.
 */
export function wireEvents(aws: Aws, stack: SandboxStack, speed: number) {
  for (const { properties } of stack.ofType('AWS::AutoScaling::LifecycleHook'))
    aws.autoScaling.putLifecycleHook(properties);

  const queues: Queue[] = stack.ofType('AWS::Lambda::EventSourceMapping').map(({ properties: mapping }) => {
    const { VisibilityTimeout, RedrivePolicy } = stack.deployed.get(
      mapping.EventSourceArn.split(':').at(-1),
    )!.properties;
    return aws.addQueue(mapping.EventSourceArn, stack.functions.get(mapping.FunctionName)!, {
      visibilityTimeout: VisibilityTimeout,
      maxReceiveCount: RedrivePolicy.maxReceiveCount,
      reportBatchItemFailures: mapping.FunctionResponseTypes?.includes('ReportBatchItemFailures'),
      maxConcurrency: mapping.ScalingConfig.MaximumConcurrency,
      batchSize: mapping.BatchSize,
      speed,
    });
  });

  function send(event: object): void {
    for (const { properties: rule } of stack.ofType('AWS::Events::Rule')) {
      if (!rule.EventPattern || !matches(rule.EventPattern, event)) continue;
      for (const { Arn } of rule.Targets) queues.find(({ arn }) => arn === Arn)?.send(event);
    }
  }

  let forwarded = aws.events.length;
  const forwarding = setInterval(() => {
    for (const { Source, DetailType, Detail } of aws.events.slice(forwarded))
      send({ source: Source, 'detail-type': DetailType, time: new Date().toISOString(), detail: Detail });
    forwarded = aws.events.length;
  }, 50).unref();
  aws.autoScaling.onEvent = send;
  return { queues, send, stop: () => clearInterval(forwarding) };
}
