import { Lambda } from '@aws-sdk/client-lambda';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { type Aws, type FunctionOptions, startAws } from '../../sandbox/aws/stand-in.ts';
import { findTool } from '../support/tools.ts';

const directory = import.meta.dirname;
let aws: Aws;

beforeEach(async () => {
  aws = await startAws();
});
afterEach(() => aws.stop());

const deploy = (options: Partial<FunctionOptions> = {}) =>
  aws.deploy({ name: 'probe', directory, handler: 'handlers.probe', ...options });

test('a handler runs in its own folder and environment, and its output is kept', async () => {
  const probe = deploy({ environment: { AWS_REGION: 'eu-west-1' }, node: await findTool('node24') });
  const result = await probe.invoke({});
  expect(result).toMatchObject({
    cwd: directory,
    env: { AWS_ACCESS_KEY_ID: 'probe', AWS_ENDPOINT_URL: aws.endpoint, AWS_REGION: 'eu-west-1' },
    left: expect.toSatisfy((left: number) => left > 0 && left < 60_000),
  });
  expect(result).not.toHaveProperty('env.VITEST');
  expect(probe.logs.toSorted()).toEqual(['err', 'out']);
});

test('a burst is queued for eight processes, which are reused', async () => {
  const probe = deploy();
  const results = await Promise.all(Array.from({ length: 30 }, () => probe.invoke({})));
  const pids = results.map((result) => z.object({ pid: z.number() }).parse(result).pid);
  expect(new Set(pids).size).toBe(8);
});

test('a timeout or a kill fails the invocation, and the next one starts cold', async () => {
  await expect(deploy({ timeoutSeconds: 0.2 }).invoke({ wait: 60_000 })).rejects.toThrow('Task timed out');
  const probe = deploy();
  const killOnceRunning = vi.waitFor(() => expect(probe.running).toBe(1)).then(() => probe.kill());
  await Promise.all([expect(probe.invoke({ wait: 60_000 })).rejects.toThrow('SIGKILL'), killOnceRunning]);
  await expect(probe.invoke({})).resolves.toHaveProperty('pid');
});

test('Invoke takes a name or an ARN, and reports a throw inside a 200', async () => {
  const { arn } = deploy();
  const sdk = new Lambda({ endpoint: aws.endpoint });
  expect((await sdk.invoke({ FunctionName: 'probe' })).FunctionError).toBeUndefined();

  const { FunctionError, Payload } = await sdk.invoke({ FunctionName: arn, Payload: '{"fail": "No"}' });
  expect(FunctionError).toBe('Unhandled');
  expect(JSON.parse(Payload!.transformToString())).toEqual({
    errorType: 'RangeError',
    errorMessage: 'No',
    trace: expect.arrayContaining(['RangeError: No', expect.stringMatching(/^ +at /)]),
  });
  await expect(sdk.invoke({ FunctionName: 'other' })).rejects.toMatchObject({
    name: 'ResourceNotFoundException',
  });
});

test("once the account's concurrency is used up, a caller who waits is throttled and an event is queued", async () => {
  await aws.stop();
  aws = await startAws({ conditions: { lambdaConcurrency: 1 } });
  const [busy, other] = [deploy({ name: 'busy' }), deploy()];
  const sdk = new Lambda({ endpoint: aws.endpoint, maxAttempts: 1 });
  const running = busy.run({ wait: 60_000 });

  await expect(sdk.invoke({ FunctionName: 'probe' })).rejects.toMatchObject({
    name: 'TooManyRequestsException',
  });
  await sdk.invoke({ FunctionName: 'probe', InvocationType: 'Event' });
  expect(other.running).toBe(0);
  await Promise.all([busy.kill(), running]);
  await expect.poll(() => other.logs, { timeout: 60_000 }).toContain('out');
});
