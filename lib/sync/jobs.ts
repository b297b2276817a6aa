import { listRunningJobs } from '../clients/nomad/running-jobs.ts';
import { firstFew } from '../core/wording.ts';
import type { Reader } from '../run/run.ts';
import type { Inventory } from './inventory.ts';
import type { AclStep } from './steps.ts';

const JOBS_NAMED = 5;

/** Names the jobs that still rely on what is no longer declared. */
export async function jobWarnings(
  reader: Reader,
  { cluster }: Inventory,
  steps: readonly AclStep[],
): Promise<string[]> {
  const leaving = steps.filter(({ kind, isRemoval, change }) => kind.isUsedBy && (isRemoval ?? change.left));
  if (leaving.length === 0) return [];
  const jobs = await listRunningJobs(await reader.connect(cluster));
  return leaving.flatMap(({ kind, name, current, change }) => {
    const users = jobs.filter((job) => current && kind.isUsedBy?.(job, current)).map(({ id }) => `job ${id}`);
    if (users.length === 0) return [];
    const fate = change.left ? 'is no longer declared as it was' : 'is losing its items';
    return `${kind.name} ${name} ${fate}, and is in use by the running ${firstFew(users, JOBS_NAMED)}.`;
  });
}
