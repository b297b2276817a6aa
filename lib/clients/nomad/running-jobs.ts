import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';

export interface RunningJob {
  readonly id: string;
  readonly namespace: string;
  readonly nodePool: string | undefined;
}

const stub = z.object({
  ID: z.string(),
  ParentID: z.string().optional(),
  Namespace: z.string(),
  NodePool: z.string().optional(),
  Status: z.string(),
});

/** A periodic or parameterized job stands for its children. */
export const listRunningJobs = (nomad: HttpReader): Promise<RunningJob[]> =>
  nomad.list(
    '/v1/jobs',
    stub,
    (job) =>
      job.Status === 'dead' || job.ParentID
        ? undefined
        : { id: job.ID, namespace: job.Namespace, nodePool: job.NodePool },
    { namespace: '*' },
  );
