// What `status --all` reads, here or through the deployed functions.

import * as z from 'zod';
import { failureOf, failureSchema } from '../../lib/core/failure.ts';
import type { FunctionDescription } from '../../lib/deployment/description.ts';
import { drainNodes, provisionVolumes, sweepTokens, syncAcl } from '../../lib/deployment/functions.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { selectClusters } from '../../lib/manifest/selection.ts';
import { checkSchema } from '../../lib/reconcile/check.ts';
import { changeSchema } from '../../lib/reconcile/plan.ts';
import { blockedFailures, preview, reportOf } from '../../lib/reconcile/result.ts';
import type { Run } from '../../lib/run/run.ts';
import { checkCertificates } from '../../lib/status/certificates.ts';
import { checkCredentials } from '../../lib/status/credentials.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { statusSchema } from '../../lib/tokens/health.ts';
import { sweep } from '../../lib/tokens/sweep.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import { hasManifest, notDeployed, runRemotely, unlessAbsent } from './remote.ts';

/** Each function's dry run has some of these. */
const findingsSchema = z.object({
  tokens: z.array(statusSchema).default([]),
  credentials: z.array(checkSchema).default([]),
  certificates: z.array(checkSchema).default([]),
  volumes: z.array(checkSchema).default([]),
  changes: z.array(changeSchema).default([]),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});

export type Findings = z.output<typeof findingsSchema>;
type Part = Partial<Findings>;

const distinct = <T>(items: readonly T[], keyOf: (item: T) => unknown): T[] => [
  ...new Map(items.map((item) => [JSON.stringify(keyOf(item)), item])).values(),
];

/** Several parts may meet the same certificate, or the same cluster that is down. */
function merge(parts: readonly Part[]): Findings {
  const changes = parts.flatMap((part) => part.changes ?? []);
  const certificates = parts.flatMap((part) => part.certificates ?? []);
  const failures = [...parts.flatMap((part) => part.failures ?? []), ...blockedFailures(changes)];
  return {
    tokens: parts.flatMap((part) => part.tokens ?? []),
    credentials: parts.flatMap((part) => part.credentials ?? []),
    certificates: distinct(certificates, (one) => [one.cluster, one.name, one.expirationTime]),
    volumes: parts.flatMap((part) => part.volumes ?? []),
    // A token's own state says what it needs.
    changes: changes.filter(({ kind }) => kind !== 'token'),
    warnings: [...new Set(parts.flatMap((part) => part.warnings ?? []))],
    failures: distinct(failures, ({ subject, code }) => [subject, code]),
  };
}

export async function findHere(run: Run, cluster: string | undefined): Promise<Findings> {
  selectClusters(run.manifest, cluster);
  const parts = await Promise.all([
    sweepTokens.isNeeded(run.manifest) ? sweep(run, { cluster, dryRun: true }) : {},
    planAcl(run, { cluster }).then(preview).then(reportOf),
    planVolumes(run, { cluster }).then((plan) => ({ ...reportOf(preview(plan)), volumes: [...plan.checks] })),
    checkCredentials(run, cluster).then((credentials) => ({ credentials })),
  ]);
  return merge([...parts, { certificates: checkCertificates(run) }]);
}

/** Nothing, if the deployment has no such function. */
async function ask(
  run: Run,
  loaded: LoadedManifest,
  description: FunctionDescription,
  cluster: string | undefined,
): Promise<Part | undefined> {
  const schema = findingsSchema.extend({
    certificates: z.array(checkSchema).optional(),
    // What a drain would do is no difference from the manifest.
    changes: description === drainNodes ? z.unknown().transform(() => []) : findingsSchema.shape.changes,
  });
  const reply = await runRemotely(run, loaded, description, { cluster, dryRun: true }, schema).catch(
    unlessAbsent(run),
  );
  if (!reply || reply.certificates) return reply;
  const message =
    'It is too old to check credentials, certificates and volumes. Deploy again, or drop --remote.';
  return {
    ...reply,
    failures: [...reply.failures, { subject: description.name, code: 'unsupported', message }],
  };
}

/** A function that cannot be asked is a failure, and hides nothing that the others found. */
export async function findRemotely(
  run: Run,
  loaded: LoadedManifest,
  cluster: string | undefined,
): Promise<Findings> {
  const needed = [sweepTokens, syncAcl, provisionVolumes, drainNodes].filter(
    ({ isNeeded }) => !hasManifest(run) || isNeeded(run.manifest),
  );
  const replies = await Promise.all(
    needed.map((description) =>
      ask(run, loaded, description, cluster).catch((error: unknown) => ({
        failures: [failureOf(run.log, { subject: description.name }, error)],
      })),
    ),
  );
  const parts = replies.filter((reply) => reply !== undefined);
  if (parts.length === 0) throw notDeployed(run, sweepTokens);
  return merge(parts);
}
