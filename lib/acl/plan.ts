import { hasAcl } from '../manifest/acl.ts';
import type { Manifest } from '../manifest/schema.ts';
import { mergePlans, type Plan, type Scope } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';

export const needsAclSync = (manifest: Manifest): boolean => manifest.clusters.some(hasAcl);
export const planAcl = (_run: Run, _scope: Scope): Promise<Plan> => Promise.resolve(mergePlans([]));
