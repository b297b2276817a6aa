import { EventBridgeClient, PutEventsCommand, type PutEventsRequestEntry } from '@aws-sdk/client-eventbridge';
import { EVENT_SOURCE, type StewardEvent } from '../../../events/outgoing.ts';
import { StewardError } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { callAws } from './call.ts';
import { clientSettings } from './client-settings.ts';

const MAX_ENTRIES = 10;
const PASSING_FAULTS = new Set(['InternalFailure', 'InternalException', 'ThrottlingException']);

/** PutEvents fails entry by entry, inside a 200. Only the entries that failed are sent again. */
async function putBatch(
  client: EventBridgeClient,
  timing: Timing,
  batch: PutEventsRequestEntry[],
): Promise<void> {
  let unsent = batch;
  await callAws(timing, "EventBridge's PutEvents", async (options) => {
    const { Entries: results = [] } = await client.send(new PutEventsCommand({ Entries: unsent }), options);
    unsent = unsent.filter((_, index) => results[index]?.ErrorCode);
    const codes = results.flatMap(({ ErrorCode }) => ErrorCode ?? []);
    if (codes.length === 0) return;
    throw new StewardError(
      'unpublished',
      `EventBridge refused ${codes.length} events: ${[...new Set(codes)].join(', ')}`,
      {
        remedy: 'Check the event bus and the permission to put events on it.',
        retry: codes.some((code) => PASSING_FAULTS.has(code)) ? 'now' : 'later',
      },
    );
  });
}

export async function publishEvents(
  timing: Timing,
  bus: string,
  steward: string,
  events: readonly StewardEvent[],
): Promise<void> {
  if (events.length === 0) return;
  const entries = events.map(({ type, detail }) => ({
    EventBusName: bus,
    Source: EVENT_SOURCE,
    DetailType: type,
    Detail: JSON.stringify({ steward, ...detail }),
  }));
  const client = new EventBridgeClient(clientSettings());
  const errors: unknown[] = [];
  for (let start = 0; start < entries.length; start += MAX_ENTRIES) {
    await putBatch(client, timing, entries.slice(start, start + MAX_ENTRIES)).catch((error) =>
      errors.push(error),
    );
  }
  client.destroy();
  if (errors.length > 0) throw errors[0];
}
