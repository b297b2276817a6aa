import type { Manifest } from '../manifest/schema.ts';
import { hasVolumes } from '../manifest/volumes.ts';
import { mergePlans, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';

export const needsVolumes = ({ clusters }: Manifest): boolean =>
  clusters.some((cluster) => cluster.type === 'nomad' && hasVolumes(cluster));
export const planVolumes = (_run: Run, _scope: Scope): Promise<Plan> => Promise.resolve(mergePlans([]));
