import { snapshotRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { BUCKET_VARIABLE, SNAPSHOTS_OVERDUE_METRIC } from '../lib/deployment/names.ts';
import { clustersWithSnapshots, selectClusters } from '../lib/manifest/selection.ts';
import { keepSnapshots, previewSnapshots } from '../lib/snapshots/plan.ts';
import { addMetric, reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run, context) => {
  const request = parseEvent(snapshotRequest, event);
  const [, , , region = '', account = ''] = context.invokedFunctionArn.split(':');
  const bucket = process.env[BUCKET_VARIABLE];
  // A person who names a cluster that has no `snapshots` is told so.
  const select = request.now && request.cluster ? selectClusters : clustersWithSnapshots;
  const scope = {
    site: { account, region, stackBuckets: bucket ? [bucket] : [] },
    clusters: select(run.manifest, request.cluster),
    now: request.now,
    prune: true,
  };
  if (request.dryRun) return reportOutcome(run, await previewSnapshots(run, scope), request);

  const summary = await keepSnapshots(run, scope);
  const savedNow = new Set(summary.saved.map(({ cluster }) => cluster));
  const overdue = summary.snapshots.filter(({ cluster, healthy }) => !healthy && !savedNow.has(cluster));
  addMetric(SNAPSHOTS_OVERDUE_METRIC, overdue.length);
  return reportOutcome(run, summary, request);
});
