import { expect, onTestFinished, test, vi } from 'vitest';
import { Queue } from '../../../sandbox/aws/queue.ts';

const SETTINGS = {
  visibilityTimeout: 1,
  maxReceiveCount: 3,
  reportBatchItemFailures: true,
  maxConcurrency: 2,
};

/** Sends the events, and gives the batches that it took to empty the queue. */
async function deliver(events: unknown[], answer, settings = {}) {
  const batches: { at: number; events: unknown[] }[] = [];
  async function run({ Records }: any) {
    batches.push({ at: Date.now(), events: Records.map(({ body }) => JSON.parse(body)) });
    return answer(Records, queue);
  }
  const queue = new Queue(
    'arn:aws:sqs:us-east-1:123456789012:test',
    { run },
    { ...SETTINGS, speed: 10, ...settings },
  );
  onTestFinished(() => queue.stop());
  for (const event of events) queue.send(event);
  await vi.waitFor(() => expect(queue.messages.size).toBe(0), { timeout: 30_000 });
  return { batches, dead: queue.deadLetters.map(({ body }) => JSON.parse(body)) };
}

const failFirst = ([{ messageId }]) => ({ result: { batchItemFailures: [{ itemIdentifier: messageId }] } });

test('a message that is reported comes again after its timeout, until it is a dead letter', async () => {
  const { batches, dead } = await deliver(['bad', 'good'], failFirst);
  expect(batches.map(({ events }) => events)).toEqual([['bad', 'good'], ['bad'], ['bad']]);
  expect(batches[2]!.at - batches[0]!.at).toBeGreaterThan(150);
  expect(dead).toEqual(['bad']);
});

test('a report is ignored by a mapping that did not ask for it', async () => {
  const { batches, dead } = await deliver(['bad'], failFirst, { reportBatchItemFailures: false });
  expect([batches.length, dead]).toEqual([1, []]);
});

test('an error fails the whole batch, which holds ten at most', async () => {
  const events = [...Array(11).keys()];
  const { batches, dead } = await deliver(events, () => ({ error: { errorType: 'Error' } }));
  expect(batches[0]!.events).toHaveLength(10);
  expect(dead).toHaveLength(11);
});

test('a function can have a message come again sooner', async () => {
  function hurry(records, queue) {
    queue.changeMessageVisibility({ ReceiptHandle: records[0].receiptHandle, VisibilityTimeout: 0 });
    return failFirst(records);
  }
  expect((await deliver(['bad'], hurry, { visibilityTimeout: 3600 })).batches).toHaveLength(3);
});
