import type { Manifest } from '../manifest/schema.ts';
import { mergePlans, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';

// The schema has none of these keys yet, so no manifest has anything to plan.
export const needsVolumes = (_manifest: Manifest): boolean => false;
export const planVolumes = (_run: Run, _scope: Scope): Promise<Plan> => Promise.resolve(mergePlans([]));
