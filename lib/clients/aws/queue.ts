import { ChangeMessageVisibilityCommand, SQSClient } from '@aws-sdk/client-sqs';
import type { Receipt } from '../../../events/sqs.ts';
import type { Timing } from '../../core/retry.ts';
import { callAws } from './call.ts';
import { clientSettings } from './client-settings.ts';

function queueUrlOf(queueArn: string): string {
  const [, partition, , region, account, name] = queueArn.split(':');
  return `https://sqs.${region}.amazonaws.com${partition === 'aws-cn' ? '.cn' : ''}/${account}/${name}`;
}

/** Has the queue deliver these messages again after `seconds`, in place of its visibility timeout. */
export async function redeliverIn(
  timing: Timing,
  receipts: readonly Receipt[],
  seconds: number,
): Promise<void> {
  // The URL only names the queue. The call goes to the endpoint that all others do.
  const client = new SQSClient({ ...clientSettings(), useQueueUrlAsEndpoint: false });
  const change = ({ queueArn, handle }: Receipt): Promise<unknown> => {
    const input = { QueueUrl: queueUrlOf(queueArn), ReceiptHandle: handle, VisibilityTimeout: seconds };
    return callAws(timing, "SQS's ChangeMessageVisibility", (options) =>
      client.send(new ChangeMessageVisibilityCommand(input), options),
    );
  };
  const outcomes = await Promise.allSettled(receipts.map(change));
  client.destroy();
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (failure) throw failure.reason;
}
