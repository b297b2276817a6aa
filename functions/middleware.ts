import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { Metrics } from '@aws-lambda-powertools/metrics';
import middy from '@middy/core';
import type { Context, Handler } from 'aws-lambda';
import * as z from 'zod';
import { publishEvents } from '../lib/clients/aws/events.ts';
import { SECOND, systemClock } from '../lib/core/clock.ts';
import { digest } from '../lib/core/digest.ts';
import { messageOf, StewardError } from '../lib/core/errors.ts';
import type { Failure } from '../lib/core/failure.ts';
import { groupBy } from '../lib/core/group-by.ts';
import {
  ADDRESSES_VARIABLE,
  EVENT_BUS_VARIABLE,
  MANIFEST_FILE,
  METRIC_NAMESPACE,
  metricOfEvent,
} from '../lib/deployment/names.ts';
import { address, type Manifest } from '../lib/manifest/cluster.ts';
import { manifestSchema } from '../lib/manifest/schema.ts';
import { Run } from '../lib/run/run.ts';

/** Kept back from the function's time, to publish events and report what did not fit (S3). */
const RESERVE = 15 * SECOND;
const FAILURES_NAMED = 20;

const { env } = process;
const serviceName = env.AWS_LAMBDA_FUNCTION_NAME ?? 'steward';
const logger = new Logger({ serviceName });
const metrics = new Metrics({ serviceName, namespace: METRIC_NAMESPACE });

let deployed: { manifest: Manifest; manifestDigest: string } | undefined;

function readDeployment(): NonNullable<typeof deployed> {
  const document: unknown = JSON.parse(
    readFileSync(join(env.LAMBDA_TASK_ROOT ?? '.', MANIFEST_FILE), 'utf8'),
  );
  const addresses = z.record(z.string(), address).parse(JSON.parse(env[ADDRESSES_VARIABLE] ?? '{}'));
  const { name, clusters } = manifestSchema.parse(document);
  const located = clusters.map((cluster) => ({
    ...cluster,
    address: addresses[cluster.name] ?? cluster.address,
  }));
  return { manifest: { name, clusters: located }, manifestDigest: digest(document) };
}

async function announce(run: Run, context: Context): Promise<void> {
  for (const { type, detail } of run.events) logger.info(type, { detail });
  for (const [type, { length }] of groupBy(run.events, (event) => event.type))
    measure(metricOfEvent(type), length);
  const bus = env[EVENT_BUS_VARIABLE];
  const signal = AbortSignal.timeout(Math.max(0, context.getRemainingTimeInMillis() - SECOND));
  if (bus) await publishEvents({ clock: systemClock, signal }, bus, run.manifest.name, run.events);
}

export function measure(metric: string, count: number): void {
  metrics.addMetric(metric, 'Count', count);
}

function publishMetrics(): void {
  if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
}

/** Ends a run that has a summary: with that summary, or with an error that names what failed (S2). */
export function conclude<Summary extends { failures: readonly Failure[]; warnings: readonly string[] }>(
  summary: Summary,
  request: { dryRun: boolean; throwOnFailure: boolean },
): Summary & { dryRun: boolean; manifestDigest: string | undefined } {
  const { failures, warnings } = summary;
  if (!request.dryRun) measure('Runs', 1);
  for (const warning of warnings) logger.warn(warning);
  for (const { message, ...failure } of failures) logger.error(message, failure);
  if (failures.length === 0 || !request.throwOnFailure) {
    return { ...summary, dryRun: request.dryRun, manifestDigest: deployed?.manifestDigest };
  }
  const named = failures.slice(0, FAILURES_NAMED).map(({ subject, message }) => `${subject}: ${message}`);
  throw new StewardError('failed', [`${failures.length} failed.`, ...named].join('\n'));
}

/** A Lambda handler that gives `work` a run, and then publishes the run's events whether it failed or not. */
export function stewardHandler<Result>(
  work: (event: unknown, run: Run, context: Context) => Promise<Result>,
): Handler {
  async function invoke(event: unknown, context: Context): Promise<Result> {
    const { manifest } = (deployed ??= readDeployment());
    const remaining = context.getRemainingTimeInMillis();
    const run = new Run({ manifest, log: logger, timeLimit: remaining - Math.min(RESERVE, remaining / 3) });
    const working = work(event, run, context);
    await Promise.allSettled([working]);
    await run.close();
    const announcing = announce(run, context);
    await announcing.catch((error: unknown) => logger.error(messageOf(error)));
    // The work's own failure comes first.
    return working.then((result) => announcing.then(() => result));
  }

  // The run has its own deadline, and the raw event is never logged: it may hold a RotationToken.
  return middy(invoke, { timeoutEarlyInMillis: 0 })
    .use(injectLambdaContext(logger, { logEvent: false }))
    .after(publishMetrics)
    .onError(({ error }) => {
      logger.error(messageOf(error));
      publishMetrics();
    });
}
