// The entry of a function's process: loads the handler, then serves the invocations that its parent sends.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, parse } from 'node:path';
import type { Invocation, Outcome } from './lambda-process.ts';

type Handler = (event: unknown, context: object) => unknown;

const { env } = process;

function loadHandler(): Handler {
  const { dir, name, ext } = parse(join(env['LAMBDA_TASK_ROOT'] ?? '', env['_HANDLER'] ?? ''));
  const file = ['.js', '.cjs'].map((extension) => join(dir, name + extension)).find(existsSync);
  if (!file) throw new Error(`Cannot find module '${name}' in ${dir}`);
  const exported: Record<string, Handler | undefined> = createRequire(file)(file);
  const handler = exported[ext.slice(1)];
  if (!handler) throw new Error(`${name}${ext} is undefined or not exported`);
  return handler;
}

async function serve({ event, arn, requestId, deadline }: Invocation): Promise<Outcome> {
  const context = {
    awsRequestId: requestId,
    invokedFunctionArn: arn,
    functionName: env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: env.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: `/aws/lambda/${env.AWS_LAMBDA_FUNCTION_NAME}`,
    logStreamName: String(process.pid),
    callbackWaitsForEmptyEventLoop: true,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
  };
  try {
    return { result: (await loadHandler()(event, context)) ?? null };
  } catch (thrown) {
    // Lambda logs the whole error, causes and all, so a secret in one must show in our logs too.
    console.error('Invoke Error', thrown);
    const { name, message, stack = '' } = thrown instanceof Error ? thrown : new Error(String(thrown));
    return { error: { errorType: name, errorMessage: message, trace: stack.split('\n') } };
  }
}

process.on('message', (invocation: Invocation) => {
  void serve(invocation).then((outcome) => process.send?.(outcome));
});
process.on('disconnect', () => process.exit());
