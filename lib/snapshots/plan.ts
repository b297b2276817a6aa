import * as z from 'zod';
import { outgoingEvents } from '../../events/outgoing.ts';
import { DAY } from '../core/clock.ts';
import { StewardError } from '../core/errors.ts';
import { failureOf, inCluster, type Subject } from '../core/failure.ts';
import { Semaphore } from '../core/semaphore.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { SnapshotSettings } from '../manifest/snapshots.ts';
import { applyPlan } from '../reconcile/apply.ts';
import { checkSchema, type Check } from '../reconcile/check.ts';
import { planEach, type Change, type Plan, type Step } from '../reconcile/plan.ts';
import { preview, reportOf, reportSchema } from '../reconcile/result.ts';
import type { Reader, Run } from '../run/run.ts';
import { formatDuration } from '../values/durations.ts';
import { idIn, isRegular, timeOf, type Entry, type Site, type Snapshot } from './layout.ts';
import {
  describeReset,
  freshnessOf,
  retentionOf,
  snapshotsIn,
  type Freshness,
  type Reset,
} from './retention.ts';
import { requirePrivate, saveSnapshot } from './save.ts';
import { SnapshotStore } from './store.ts';

/** No save is still running after this long. */
const ABANDONED_AFTER = DAY;
const STEPS_AT_ONCE = 8;
/** Each save holds some parts in memory. */
const saves = new Semaphore(4);

export interface SnapshotScope {
  readonly site: Site;
  readonly clusters: readonly Cluster[];
  /** A person asks for a snapshot, whether or not one is due. */
  readonly now?: boolean | undefined;
  /** Delete what is past `keep`. */
  readonly prune: boolean;
}

export const snapshotSummarySchema = reportSchema.extend({
  saved: z.array(outgoingEvents['Snapshot Saved']),
  /** As they were before the run. */
  snapshots: z.array(checkSchema),
});
export type SnapshotSummary = z.output<typeof snapshotSummarySchema>;

function settingsOf({ name, snapshots }: Cluster): SnapshotSettings {
  if (snapshots) return snapshots;
  throw new StewardError('undeclared', `The cluster ${name} has no \`snapshots\``, {
    remedy: 'Add `snapshots: {}` to it and deploy, or name a bucket of your own with `snapshots.bucket`.',
  });
}

const subjectOf = (cluster: Cluster): Subject => inCluster(cluster, 'snapshots');

const deletion = ({ name: cluster }: Cluster, kind: string, name: string): Change => ({
  cluster,
  kind,
  name,
  action: 'delete',
  fields: [],
});

function checkOf(cluster: Cluster, newest: Snapshot | undefined, state: Freshness): Check {
  const check = { cluster: cluster.name, name: 'newest snapshot', state, createTime: newest?.time };
  if (state === 'healthy' || state === 'due') return { ...check, healthy: true };
  const reason = newest
    ? `One should be saved every ${formatDuration(settingsOf(cluster).every)}, and the last was at ${newest.time}.`
    : 'The cluster has no snapshot to restore.';
  return { ...check, healthy: false, reason, commands: [`steward snapshot save ${cluster.name}`] };
}

function save(cluster: Cluster, store: SnapshotStore, { now }: SnapshotScope): Step {
  return {
    change: { cluster: cluster.name, kind: 'snapshot', name: 'of now', action: 'create', fields: [] },
    needs: [],
    subject: subjectOf(cluster),
    async write(run) {
      await saves.run(() => saveSnapshot(run, cluster, store, now ? 'manual' : 'scheduled'));
    },
  };
}

function expire(cluster: Cluster, store: SnapshotStore, entry: Entry): Step {
  const { id, snapshot } = entry;
  return {
    change: deletion(cluster, snapshot ? 'snapshot' : 'remains of snapshot', id),
    needs: [],
    async write(run) {
      await store.delete(entry);
      if (snapshot) run.publish({ type: 'Snapshot Deleted', detail: { cluster: cluster.name, ...snapshot } });
    },
  };
}

function hold(cluster: Cluster, reset: Reset): Step {
  const { id, bucket, key } = reset.before;
  const left = `${describeReset(cluster.name, reset)} So that snapshot outlives \`keep\`, until you run \`aws s3 rm s3://${bucket}/${key}\`.`;
  return {
    change: { ...deletion(cluster, 'snapshot', id), left },
    needs: [],
    write: () => Promise.resolve(),
  };
}

/** S3 keeps, and bills, the parts of an upload whose run was killed. */
async function abortAbandoned(cluster: Cluster, { bucket, folder }: SnapshotStore): Promise<Step[]> {
  return (await bucket.unfinishedUploads(folder.prefix)).flatMap((upload) => {
    const id = idIn(folder, upload.key);
    if (!id || bucket.now() - Date.parse(timeOf(id)) < ABANDONED_AFTER) return [];
    return {
      change: deletion(cluster, 'unfinished upload', id),
      needs: [],
      write: () => bucket.abort(upload),
    };
  });
}

async function planCluster(reader: Reader, cluster: Cluster, scope: SnapshotScope): Promise<Partial<Plan>> {
  const settings = settingsOf(cluster);
  const store = new SnapshotStore(reader, cluster, scope.site);
  const [entries, aborts, refusal] = await Promise.all([
    store.entries(),
    scope.prune ? abortAbandoned(cluster, store) : [],
    requirePrivate(store).catch((error: unknown) => failureOf(reader.log, subjectOf(cluster), error)),
  ]);
  const now = store.bucket.now();
  const newest = snapshotsIn(entries).find(isRegular);
  const freshness = freshnessOf(newest, settings, now);
  const { expired, held } = retentionOf(entries, settings, now);
  const isWanted = scope.now || freshness !== 'healthy';
  return {
    steps: [
      ...(isWanted && !refusal ? [save(cluster, store, scope)] : []),
      ...(scope.prune ? expired.map((entry) => expire(cluster, store, entry)) : []),
      ...held.map((reset) => hold(cluster, reset)),
      ...aborts,
    ],
    checks: [checkOf(cluster, newest, freshness)],
    failures: refusal ? [refusal] : [],
  };
}

/** It calls S3 alone, so it can be made while a cluster is down. */
const planSnapshots = (reader: Reader, scope: SnapshotScope): Promise<Plan> =>
  planEach(reader, scope.clusters, subjectOf, (cluster) => planCluster(reader, cluster, scope));

export async function previewSnapshots(reader: Reader, scope: SnapshotScope): Promise<SnapshotSummary> {
  const plan = await planSnapshots(reader, scope);
  return { ...reportOf(preview(plan)), saved: [], snapshots: [...plan.checks] };
}

/** Saves each snapshot that is due, and deletes what has expired. */
export async function keepSnapshots(run: Run, scope: SnapshotScope): Promise<SnapshotSummary> {
  const plan = await planSnapshots(run, scope);
  const report = reportOf(await applyPlan(run, plan, STEPS_AT_ONCE));
  for (const { cluster = '', code, message } of report.failures)
    run.publish({ type: 'Snapshot Failed', detail: { cluster, error: { code, message } } });
  const saved = run.events.flatMap((event) => (event.type === 'Snapshot Saved' ? event.detail : []));
  return { ...report, saved, snapshots: [...plan.checks] };
}
