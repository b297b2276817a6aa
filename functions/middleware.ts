import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Logger } from '@aws-lambda-powertools/logger';
import { injectLambdaContext } from '@aws-lambda-powertools/logger/middleware';
import { Metrics } from '@aws-lambda-powertools/metrics';
import middy from '@middy/core';
import type { Context, Handler } from 'aws-lambda';
import * as z from 'zod';
import { digest } from '../lib/core/digest.ts';
import { StewardError } from '../lib/core/errors.ts';
import { failureOf, type Failure } from '../lib/core/failure.ts';
import { groupBy } from '../lib/core/group-by.ts';
import { describeFailure } from '../lib/core/wording.ts';
import { failureReason } from '../lib/deployment/failure-reason.ts';
import {
  ADDRESSES_VARIABLE,
  CERTIFICATES_METRIC,
  EVENT_BUS_VARIABLE,
  MANIFEST_FILE,
  METRIC_NAMESPACE,
  metricOfEvent,
  sharedService,
} from '../lib/deployment/names.ts';
import { address, type Manifest } from '../lib/manifest/cluster.ts';
import { manifestSchema } from '../lib/manifest/schema.ts';
import type { Check } from '../lib/reconcile/check.ts';
import { performRun } from '../lib/run/lifecycle.ts';
import type { Run } from '../lib/run/run.ts';
import { certificateWarnings, checkCertificates } from '../lib/status/certificates.ts';
import steward from '../package.json' with { type: 'json' };

const MAX_FAILURES_NAMED = 20;

const { env } = process;
const serviceName = env.AWS_LAMBDA_FUNCTION_NAME ?? 'steward';
const logger = new Logger({ serviceName });
const metrics = new Metrics({ serviceName, namespace: METRIC_NAMESPACE });

let deployed: { manifest: Manifest; manifestDigest: string } | undefined;

function readDeployedManifest(): NonNullable<typeof deployed> {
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

function logAndCountEvents({ events }: Run): void {
  for (const { type, detail } of events) {
    // A query sees only a line's first 200 fields, so each change has a line of its own.
    const lines =
      'changes' in detail ? detail.changes.map((one) => ({ ...detail, changes: [one] })) : [detail];
    for (const line of lines) logger.info(type, { detail: line });
  }
  for (const [type, { length }] of groupBy(events, (event) => event.type))
    addMetric(metricOfEvent(type), length);
}

export function addMetric(metric: string, count: number): void {
  metrics.addMetric(metric, 'Count', count);
}

function publishMetrics(): void {
  if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
}

function countExpiring({ manifest }: Run, certificates: readonly Check[]): void {
  const service = sharedService(manifest.name);
  const shared = new Metrics({ serviceName: service, namespace: METRIC_NAMESPACE, singleMetric: true });
  shared.addMetric(CERTIFICATES_METRIC, 'Count', certificates.filter(({ healthy }) => !healthy).length);
}

class FailedRun extends StewardError {
  readonly failures: readonly Failure[];

  constructor(failures: readonly Failure[]) {
    const named = failures.slice(0, MAX_FAILURES_NAMED).map(describeFailure);
    super('failed', [`${failures.length} failed.`, ...named].join('\n'));
    this.failures = failures;
  }
}

/** Logs a run's summary, and returns it as the function's reply or throws an error that names what failed (S2). */
export function reportOutcome<Summary extends { failures: readonly Failure[]; warnings: readonly string[] }>(
  run: Run,
  summary: Summary,
  request: { dryRun: boolean; throwOnFailure: boolean },
): Summary & { certificates: Check[]; dryRun: boolean; manifestDigest: string | undefined; version: string } {
  const { failures } = summary;
  const certificates = checkCertificates(run);
  const warnings = [...summary.warnings, ...certificateWarnings(certificates)];
  if (!request.dryRun) {
    addMetric('Runs', 1);
    countExpiring(run, certificates);
  }
  for (const warning of warnings) logger.warn(warning);
  for (const { message, ...failure } of failures) logger.error(message, failure);
  if (failures.length > 0 && request.throwOnFailure) throw new FailedRun(failures);
  const origin = { manifestDigest: deployed?.manifestDigest, version: steward.version };
  return { ...summary, warnings, certificates, dryRun: request.dryRun, ...origin };
}

/** The version or alias that was invoked. Only a deployment names one. */
export function qualifierOf({ invokedFunctionArn }: Context): string | undefined {
  const qualifier = invokedFunctionArn.split(':function:')[1]?.split(':')[1];
  return qualifier === '$LATEST' ? undefined : qualifier;
}

/** What a deployment is told in place of `error`. */
function forDeployment(error: unknown, { logGroupName }: Context): StewardError {
  if (error instanceof FailedRun)
    return new StewardError('failed', failureReason(error.failures, logGroupName));
  const failure = failureOf(logger, { subject: serviceName }, error);
  logger.error(failure.message, { code: failure.code });
  return new StewardError(failure.code, failureReason([failure], logGroupName));
}

/** A Lambda handler that gives `work` a run over the deployed manifest. */
export function stewardHandler<Result>(
  work: (event: unknown, run: Run, context: Context) => Promise<Result>,
  settings: { readonly outlivesEventBus?: boolean } = {},
): Handler {
  async function invoke(event: unknown, context: Context): Promise<Result> {
    const { manifest } = (deployed ??= readDeployedManifest());
    const timeAllowed = context.getRemainingTimeInMillis();
    const eventBus = env[EVENT_BUS_VARIABLE];
    const isDeployment = qualifierOf(context) !== undefined;
    const options = { manifest, log: logger, timeAllowed, eventBus, hasNewPolicy: isDeployment };
    return performRun({ ...options, ...settings }, (run) =>
      work(event, run, context).finally(() => logAndCountEvents(run)),
    ).catch((error: unknown) => {
      throw isDeployment ? forDeployment(error, context) : error;
    });
  }

  // The run has its own deadline, and the raw event is never logged: it may hold a RotationToken, or a proof of identity.
  return middy(invoke, { timeoutEarlyInMillis: 0 })
    .use(injectLambdaContext(logger, { logEvent: false }))
    .after(publishMetrics)
    .onError(({ error }) => {
      const { message, code } = failureOf(logger, { subject: serviceName }, error);
      logger.error(message, { code });
      publishMetrics();
    });
}
