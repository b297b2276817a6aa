// The half of a restore that follows the snapshot's arrival. Each step can be repeated, and none rolls anything back.

import { MINUTE } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import { poll } from '../../core/retry.ts';
import { shellQuoted } from '../../core/wording.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { applyPlan } from '../../reconcile/apply.ts';
import { mergeReports, reportOf, type Report } from '../../reconcile/result.ts';
import type { Run } from '../../run/run.ts';
import { syncClusters } from '../../sync/sync.ts';
import { awaitsBootstrap } from '../../tokens/credential/bootstrap.ts';
import { initialise } from '../../tokens/credential/init.ts';
import { findOtherOwner } from '../../tokens/ownership.ts';
import { byCli } from '../../tokens/rotation/rotators.ts';
import { planTokens } from '../../tokens/sweep/plan.ts';
import { applyTokens } from '../../tokens/sweep/sweep.ts';
import { registerCommand } from '../../volumes/host/recovery.ts';
import { planVolumes } from '../../volumes/plan.ts';
import { lackingVolumes } from '../../volumes/rebuilt.ts';
import { credentialKeyOf } from '../layout.ts';
import { findEntrance } from './entrance.ts';
import type { RestorePlan } from './plan.ts';
import type { RestoreRecord } from './record.ts';
import { endRevived, type Revived } from './revived.ts';

/** The other servers load the snapshot after the leader, and a Consul agent remembers a refusal for 30 s. */
const SPREADING_PATIENCE = MINUTE;

/** D1: a volume that is younger than the snapshot has data and no record, so the functions would make it anew. */
async function requireVolumes(run: Run, { credential, snapshot, saved, held }: RestorePlan): Promise<void> {
  const { cluster } = credential;
  if (cluster.type !== 'nomad' || held.length === 0) return;
  const lacking = await lackingVolumes(run, { ...cluster, credential: saved }, [...held]);
  if (lacking.length === 0) return;
  const keys = lacking.map(({ key }) => key);
  const lines = [
    `The snapshot lacks these volumes: ${keys.join(', ')}. With a credential, Steward would make them anew, empty, so it has stored none.`,
    `To keep their data, export the \`secret_id\` in s3://${snapshot.bucket}/${credentialKeyOf(snapshot)} as NOMAD_TOKEN, and register each directory on the node that has it:`,
    ...lacking.map((one) => `  ${registerCommand(run.manifest.name, one, undefined)}`),
    `To accept empty volumes, add \`--accept-empty ${shellQuoted(keys.join(','))}\`, or name only some.`,
  ];
  throw new StewardError('held', lines.join('\n'));
}

async function restoreCredential(run: Run, plan: RestorePlan): Promise<void> {
  const { credential, saved, snapshot } = plan;
  const entrance = await poll(run, SPREADING_PATIENCE, async () => {
    const found = await findEntrance(run, credential, { saved: [saved] });
    return found.token !== undefined && found;
  });
  if (!entrance) {
    throw new StewardError(
      'locked-snapshot',
      `The credential that was saved with ${snapshot.id} is refused`,
      {
        remedy: `It may have expired. Export a management token of that time, and run \`steward init ${credential.cluster.name}\`.`,
      },
    );
  }
  if (entrance.by === 'snapshot') await requireVolumes(run, plan);
  // What it overwrites is the token that this restore put there.
  await initialise(run, credential.cluster, { bootstrap: false, token: saved, overwrite: true });
}

/** Nobody has seen these plans, so they refuse to remove most of what the manifest owns, as the functions do. */
const scopeOf = ({ name }: Cluster) => ({ cluster: name, isUnattended: true });

function sync(run: Run, cluster: Cluster): Promise<Report> {
  // A variable may copy a token that has just been replaced.
  run.references.forget();
  return syncClusters(run, { ...scopeOf(cluster), dryRun: false });
}

async function mendTokens(run: Run, cluster: Cluster): Promise<Report> {
  // The cluster has shown which one it is, whatever address its secrets name.
  const rotator = { ...byCli(), findRefusal: findOtherOwner };
  const plan = await planTokens(run, { ...scopeOf(cluster), rotator, occasion: 'asked' });
  return reportOf(await applyTokens(run, plan));
}

const mendVolumes = async (run: Run, cluster: Cluster): Promise<Report> =>
  reportOf(await applyPlan(run, await planVolumes(run, scopeOf(cluster))));

/** Nomad never deletes the file of a reset, and an older snapshot may match it again. */
async function findOpenBootstrap(run: Run, cluster: Cluster): Promise<Failure[]> {
  if (!(await awaitsBootstrap(run, cluster))) return [];
  const message = `Anyone who reaches ${cluster.name} can bootstrap it, and get a management token. Delete \`acl-bootstrap-reset\` from the \`server\` folder of each server's data directory, and check \`steward audit\`.`;
  return [{ ...inCluster(cluster), code: 'open-bootstrap', message }];
}

/** What a first pass made. The second tries the rest again, and says what is still wrong. */
const madeIn = ({ changes }: Report): Report => ({
  changes: changes.filter(({ outcome }) => outcome === 'applied'),
  warnings: [],
  failures: [],
});

export async function recover(
  run: Run,
  plan: RestorePlan,
  record: RestoreRecord,
): Promise<Report & { readonly revived: Revived[] }> {
  const { cluster } = plan.credential;
  const inTurn = async (...jobs: (typeof sync)[]): Promise<Report> => {
    const reports: Report[] = [];
    for (const job of jobs) reports.push(await job(run, cluster));
    return mergeReports(reports);
  };

  await restoreCredential(run, plan);
  // The cluster's own variables hold revived tokens, and their readers must have the successors first.
  const first = await inTurn(sync, mendTokens, sync);
  const { revived, ...ended } = await endRevived(run, cluster, record);
  // A policy that has left the manifest can go only now that no revived token holds it.
  const second = await inTurn(mendTokens, sync, mendVolumes);
  const open = { changes: [], warnings: [], failures: await findOpenBootstrap(run, cluster) };
  return { ...mergeReports([madeIn(first), ended, second, open]), revived };
}
