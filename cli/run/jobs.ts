// The one plan that `plan`, `apply` and `status` show, made here or by the deployed functions.

import * as z from 'zod';
import { SecretStore } from '../../lib/clients/aws/secrets.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { hasCode } from '../../lib/core/errors.ts';
import { failureOf } from '../../lib/core/failure.ts';
import { memoize } from '../../lib/core/memoize.ts';
import { withTimeLimit } from '../../lib/core/time-limit.ts';
import type { FunctionDescription } from '../../lib/deployment/description.ts';
import {
  drainNodes,
  provisionVolumes,
  saveSnapshots,
  sweepTokens,
  syncAcl,
} from '../../lib/deployment/functions.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { clustersWithSnapshots, selectClusters } from '../../lib/manifest/selection.ts';
import { checkNodes } from '../../lib/nodes/preconditions.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { checkSchema } from '../../lib/reconcile/check.ts';
import type { Change, Scope } from '../../lib/reconcile/plan.ts';
import { mergeReports, preview, reportOf, reportSchema, type Report } from '../../lib/reconcile/result.ts';
import type { Reader, Run } from '../../lib/run/run.ts';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { unlessGrantIsBlocked } from '../../lib/tokens/sweep/blocked-grants.ts';
import { planTokens } from '../../lib/tokens/sweep/plan.ts';
import { statusSchema } from '../../lib/tokens/sweep/status.ts';
import { applyTokens, summaryOf } from '../../lib/tokens/sweep/sweep.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import { followTokens } from './copies.ts';
import { hasManifest, notDeployed, runRemotely } from './remote.ts';

/** How long a plan waits to learn whether AWS can be reached at all. */
const PATIENCE = 5 * SECOND;

const replySchema = reportSchema.extend({
  tokens: z.array(statusSchema).optional(),
  credentials: z.array(checkSchema).optional(),
  certificates: z.array(checkSchema).optional(),
  volumes: z.array(checkSchema).optional(),
  snapshots: z.array(checkSchema).optional(),
});

/** A job's report, with its checks. With `deployedDiffers`, it is of a deployed manifest that is not the local one. */
export type Reply = z.output<typeof replySchema> & { readonly deployedDiffers?: true };

export interface PlanOptions extends Scope {
  readonly only?: JobName;
  readonly remote?: boolean | undefined;
  readonly create?: boolean;
  readonly force?: boolean;
}

type Applied = Report & { readonly rotated?: readonly string[] };

export interface Planned {
  readonly reply: Reply;
  apply(run: Run): Promise<Applied>;
}

interface Job {
  readonly deployedAs: FunctionDescription;
  /** `ofSync` gives the changes of `acl`, if that is planned too. */
  plan(reader: Reader, options: PlanOptions, ofSync: () => Promise<Change[]>): Promise<Planned>;
  /** What its function is asked, besides the cluster. */
  request?(options: PlanOptions): object;
}

/** One call with little patience, or a plan with no way to AWS would wait for every secret in turn. */
async function requireAws({ manifest, clock, signal, log }: Reader): Promise<void> {
  const [first] = declaredTokens(manifest);
  if (!first) return;
  const secrets = new SecretStore({ clock, log, signal: withTimeLimit(signal, PATIENCE) });
  await secrets.describe(first.secret).finally(() => secrets.close());
}

/** In the order of `apply`: a token may need a policy, and a volume a namespace. */
const JOBS = {
  acl: {
    deployedAs: syncAcl,
    request: ({ prune, adopt }) => ({ prune, adopt, confirmed: true }),
    async plan(reader, scope) {
      const plan = await planAcl(reader, scope);
      return { reply: reportOf(preview(plan)), apply: (run) => applyAcl(run, plan).then(reportOf) };
    },
  },
  tokens: {
    deployedAs: sweepTokens,
    request: ({ prune }) => ({ prune, confirmed: true }),
    async plan(reader, { cluster, create, prune }, ofSync) {
      await requireAws(reader).catch((error: unknown) => {
        // A refusal of one secret comes quickly, and must not stop the others (S2).
        if (!hasCode(error, 'AccessDeniedException')) throw error;
      });
      const alone = await planTokens(reader, { cluster, create, prune, rotator: byCli(), occasion: 'asked' });
      const changes = await ofSync();
      const plan = { ...alone, steps: alone.steps.map((step) => unlessGrantIsBlocked(step, changes)) };
      return { reply: summaryOf(preview(plan)), apply: (run) => applyTokens(run, plan).then(summaryOf) };
    },
  },
  volumes: {
    deployedAs: provisionVolumes,
    async plan(reader, scope) {
      const plan = await planVolumes(reader, scope);
      const reply = { ...reportOf(preview(plan)), volumes: [...plan.checks] };
      return { reply, apply: (run) => applyPlan(run, plan).then(reportOf) };
    },
  },
  nodes: {
    deployedAs: drainNodes,
    /** Only the function drains, or knows the groups. */
    async plan(reader, { cluster }) {
      const failures = await checkNodes(reader, cluster, (one) =>
        reader.connect(one, one.credential ?? one.nodeCredential),
      );
      const reply = { changes: [], warnings: [], failures };
      return { reply, apply: () => Promise.resolve(reply) };
    },
  },
  snapshots: {
    deployedAs: saveSnapshots,
    async plan(reader, { cluster }) {
      // Loaded here, so that other commands start without S3's SDK.
      const { previewSnapshots } = await import('../../lib/snapshots/plan.ts');
      const { findSite } = await import('../../lib/snapshots/site.ts');
      const clusters = clustersWithSnapshots(reader.manifest, cluster);
      const site = await findSite(reader, clusters);
      const reply = await previewSnapshots(reader, { site, clusters, prune: false });
      return { reply, apply: () => Promise.resolve(reply) };
    },
  },
} satisfies Record<string, Job>;

export type JobName = keyof typeof JOBS;
export type Plans = ReadonlyMap<JobName, Planned>;

/** What a drain would do is no difference from the manifest. */
const drainReplySchema = replySchema.extend({ changes: z.unknown().transform(() => []) });

async function planRemotely(
  run: Run,
  loaded: LoadedManifest,
  job: Job,
  options: PlanOptions,
): Promise<Planned> {
  const request = { ...job.request?.(options), cluster: options.cluster };
  const invoke = (dryRun: boolean): Promise<Reply> =>
    runRemotely(
      run,
      loaded,
      job.deployedAs,
      { ...request, dryRun },
      job === JOBS.nodes ? drainReplySchema : replySchema,
    );
  const reply = await invoke(true);
  // The function plans anew, so it is not started for a plan that showed nothing to do.
  const hasWork = reply.changes.some(({ outcome }) => outcome === 'planned');
  return { reply, apply: async () => (hasWork ? invoke(false) : reply) };
}

/** Plans these jobs side by side. One that cannot be planned is a failure, and hides nothing that the others found. */
export async function planJobs(
  run: Run,
  loaded: LoadedManifest,
  options: PlanOptions,
  names: readonly JobName[] = ['acl', 'tokens', 'volumes'],
): Promise<Plans> {
  const { only, remote, cluster } = options;
  if (hasManifest(run)) selectClusters(run.manifest, cluster);

  async function planJob(name: JobName): Promise<[JobName, Planned][]> {
    const job: Job = JOBS[name];
    if (hasManifest(run) && !only && !job.deployedAs.isNeeded(run.manifest)) return [];
    try {
      const planned = await (remote
        ? planRemotely(run, loaded, job, options)
        : job.plan(run, options, ofSync));
      return [[name, planned]];
    } catch (error) {
      // Only its manifest could tell which functions a deployment has.
      if (!hasManifest(run) && !only && hasCode(error, 'not-deployed')) return [];
      const subject = remote ? job.deployedAs.name : name;
      const reply = { changes: [], warnings: [], failures: [failureOf(run.log, { subject }, error)] };
      return [[name, { reply, apply: () => Promise.resolve(reply) }]];
    }
  }

  const planOnce = memoize(planJob);
  const ofSync = async (): Promise<Change[]> =>
    only ? [] : (await planOnce('acl')).flatMap(([, { reply }]) => reply.changes);

  const plans = new Map((await Promise.all((only ? [only] : names).map((name) => planOnce(name)))).flat());
  // A misspelt --name must not pass for a deployment with no changes.
  if (!hasManifest(run) && plans.size === 0) throw notDeployed(run, sweepTokens);
  return plans;
}

/** What `plan` and `apply` print. The changes to tokens have a key of their own. */
export interface PlanReport extends Report {
  readonly tokens: Report['changes'];
}

function differencesIn(job: JobName, changes: Report['changes']): Report['changes'] {
  // A save that is due, or a snapshot that has expired, is routine work.
  if (job === 'snapshots') return changes.filter(({ left }) => left);
  return job === 'tokens' ? [] : changes;
}

export function planReportOf(reports: ReadonlyMap<JobName, Report>): PlanReport {
  const { warnings, failures } = mergeReports([...reports.values()]);
  return {
    changes: [...reports].flatMap(([name, { changes }]) => differencesIn(name, changes)),
    tokens: reports.get('tokens')?.changes ?? [],
    warnings,
    // A token with no secret is `waiting`, since a stack makes those.
    failures: failures.filter(({ code }) => code !== 'missing-secret'),
  };
}

/** Applies the jobs in their order. One with no work is applied too, which publishes its failures. */
export async function applyJobs(run: Run, plans: Plans, options: PlanOptions = {}): Promise<PlanReport> {
  const reports = new Map<JobName, Applied>();
  for (const [name, job] of plans) reports.set(name, await job.apply(run));
  const [sync, rotated] = [reports.get('acl'), reports.get('tokens')?.rotated ?? []];
  // A deployed sync follows by the secret's event.
  if (sync && !options.remote) reports.set('acl', await followTokens(run, options, sync, rotated));
  return planReportOf(reports);
}

export const repliesOf = (plans: Plans): Map<JobName, Reply> =>
  new Map([...plans].map(([name, { reply }]) => [name, reply]));
