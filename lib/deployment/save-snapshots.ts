import { MINUTE } from '../core/clock.ts';
import { clustersWithSnapshots } from '../manifest/selection.ts';
import { LOOK_EVERY } from '../manifest/snapshots.ts';
import { prefixOf } from '../snapshots/layout.ts';
import { silenceAlarm, type FunctionDescription } from './description.ts';
import { BUCKET_VARIABLE, functionName, SNAPSHOTS_OVERDUE_METRIC } from './names.ts';
import { sweepTokens } from './sweep-tokens.ts';
import { syncAcl } from './sync-acl.ts';

const ON_BUCKET = ['GetBucketPublicAccessBlock', 'ListBucketMultipartUploads', 'ListBucketVersions'];
/** Not `GetObject`: an old snapshot holds tokens and variables that the cluster no longer does. */
const ON_OBJECTS = ['AbortMultipartUpload', 'DeleteObjectVersion', 'PutObject'];

export const saveSnapshots: FunctionDescription = {
  name: 'save-snapshots',
  constructId: 'SaveSnapshots',
  purpose: 'Saves snapshots to S3, and deletes those that have expired',
  timeoutSeconds: 900,
  isNeeded: (manifest) => clustersWithSnapshots(manifest).length > 0,
  clusters: (manifest) => clustersWithSnapshots(manifest),
  awsAccess: (manifest, { site }) =>
    clustersWithSnapshots(manifest).flatMap((cluster) => {
      const bucket = cluster.snapshots?.bucket ?? site.stackBuckets[0] ?? '';
      const objects = `${bucket}/${prefixOf(site, manifest.name, cluster)}*`;
      return [
        { service: 's3', actions: ON_BUCKET, resource: bucket },
        { service: 's3', actions: ON_OBJECTS, resource: objects },
      ];
    }),
  environment: (_runEvery, { stackBuckets }) =>
    Object.fromEntries(stackBuckets.map((bucket) => [BUCKET_VARIABLE, bucket])),
  // The first snapshot then holds what the deployment has made.
  runsAfter: [syncAcl, sweepTokens],
  schedule: { deploymentWaits: false, everyMinutes: LOOK_EVERY / MINUTE },
  alarms(steward) {
    const lambdaName = functionName(steward, saveSnapshots.name);
    return [
      {
        name: 'SnapshotFailed',
        on: 'errors',
        advice: `A snapshot could not be saved, or an expired one deleted. The next run tries again. Mend what the "Snapshot Failed" line in the log of ${lambdaName} names.`,
      },
      {
        name: 'SnapshotOverdue',
        on: { metric: SNAPSHOTS_OVERDUE_METRIC, statistic: 'Maximum' },
        advice:
          'A cluster has no snapshot, or has missed two in a row, so a restore would lose more than you planned for. Run `steward status --all --remote` to see which, and `steward snapshot save CLUSTER --remote` to see why.',
      },
      silenceAlarm('SnapshotsSilent', lambdaName),
    ];
  },
  workDone: ['Snapshot Saved'],
};
