import { failureOf, inCluster } from '../../core/failure.ts';
import type { Report } from '../../reconcile/result.ts';
import type { Run } from '../../run/run.ts';
import { saveSnapshot } from '../save.ts';
import type { RestorePlan } from './plan.ts';
import { writeRecord } from './record.ts';
import { recover } from './recover.ts';
import { replaceState } from './replace.ts';
import type { Revived } from './revived.ts';
import { explainRace, requireNoRival, withRaceExplained } from './rivals.ts';

export interface RestoreSummary extends Report {
  readonly cluster: string;
  /** The id of the snapshot that was restored. */
  readonly snapshot: string;
  /** False if an earlier run had sent it. */
  readonly sent: boolean;
  readonly finished: boolean;
  /** The id of the snapshot that holds what it replaced. */
  readonly replaced: string | undefined;
  /** The tokens that came with the snapshot, and that are not Steward's to end. */
  readonly revived: readonly Revived[];
  /** Whether those are known to have been deleted since the snapshot. A rebuilt cluster cannot tell. */
  readonly revivedForCertain: boolean;
}

/** Throws only if the snapshot is not known to have arrived. Whatever stops it, another run takes up the rest. */
export async function restore(run: Run, plan: RestorePlan): Promise<RestoreSummary> {
  const { store, credential } = plan;
  const { cluster } = credential;
  // The question may have waited a long time for its answer.
  await requireNoRival(plan);
  const record = plan.resumed ?? (await replaceState(run, plan).catch(explainRace));
  let summary: RestoreSummary = {
    cluster: cluster.name,
    snapshot: record.snapshot,
    sent: !plan.resumed,
    finished: false,
    replaced: record.replaced,
    revived: [],
    revivedForCertain: record.tokens !== undefined,
    changes: [],
    warnings: [],
    failures: [],
  };
  try {
    // Before the secret has a working credential again, since until then its refusal is what tells.
    await writeRecord(store, { ...record, stage: 'restored' });
    summary = { ...summary, ...(await recover(run, plan, record)) };
    if (summary.failures.length > 0) return summary;
    // Otherwise the newest snapshot might be of the state that somebody has just left.
    await saveSnapshot(run, cluster, store, 'after-restore');
    await writeRecord(store, { ...record, stage: 'finished', tokens: undefined });
    return { ...summary, finished: true };
  } catch (error) {
    return { ...summary, failures: [failureOf(run.log, inCluster(cluster), withRaceExplained(error))] };
  }
}
