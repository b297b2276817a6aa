import type { Reason } from '../../lib/snapshots/layout.ts';
import { keepSnapshots } from '../../lib/snapshots/plan.ts';
import { saveSnapshot } from '../../lib/snapshots/save.ts';
import { openStore } from '../../lib/snapshots/site.ts';
import { startEstate } from '../tokens/estate.ts';
import type { Product } from '../tokens/products.ts';

export const BUCKET = 'acme-backups';

/** An estate whose cluster keeps its snapshots in a bucket of the user's. */
export async function startSavedEstate(product: Product, cluster: any = {}, options: any = {}) {
  const estate = await startEstate(product, { snapshots: { bucket: BUCKET }, ...cluster }, options);
  const bucket = estate.aws.s3.createBucket(BUCKET);
  // Runs in this process sign with its variables.
  estate.aws.sts.register('arn:aws:sts::123456789012:assumed-role/test/you', process.env as any);

  async function open(more: any = {}) {
    const run = estate.run(more);
    const declared = run.manifest.clusters[0]!;
    return { run, cluster: declared, store: await openStore(run, declared) };
  }

  return {
    ...estate,
    bucket,
    open,
    async save(reason: Reason = 'manual', more: any = {}) {
      const { run, cluster: declared, store } = await open(more);
      return saveSnapshot(run, declared, store, reason);
    },
    /** What the function does on its schedule. */
    async keep(more: any = {}) {
      const run = estate.run(more);
      const site = { account: '123456789012', region: 'us-east-1', stackBuckets: [] };
      const summary = await keepSnapshots(run, {
        site,
        clusters: run.manifest.clusters,
        prune: true,
        ...more,
      });
      await run.close();
      return { ...summary, events: run.events };
    },
    list: async () => (await open()).store.list(),
  };
}
