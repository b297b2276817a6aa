import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda';
import * as z from 'zod';
import { MINUTE } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { callAws } from './call.ts';
import { clientSettings } from './client-settings.ts';

const LONGEST_RUN = 16 * MINUTE;

/** Runs a function and returns its result. Steward's functions are all safe to run twice. */
export async function invokeFunction(
  timing: Timing,
  name: string,
  event: object,
  worthRepeating?: (error: unknown) => boolean,
): Promise<unknown> {
  const client = new LambdaClient(clientSettings(LONGEST_RUN));
  const command = new InvokeCommand({ FunctionName: name, Payload: JSON.stringify(event) });
  const reply = await callAws(
    timing,
    `Lambda's Invoke of ${name}`,
    (options) => client.send(command, options),
    worthRepeating,
  ).finally(() => client.destroy());
  const result: unknown = JSON.parse(reply.Payload?.transformToString() || 'null');
  if (!reply.FunctionError) return result;
  const reason = z.object({ errorMessage: z.string() }).safeParse(result).data?.errorMessage;
  throw new StewardError('remote', `${name} failed: ${reason ?? reply.FunctionError}`);
}
