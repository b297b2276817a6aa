import * as z from 'zod';
import type { HttpClient, HttpReader } from '../http/client.ts';
import { path, tolerate } from '../http/request.ts';

const NANOSECONDS_PER_MS = 1e6;

/** An allocation whose tasks may be running. */
export interface LiveAllocation {
  readonly job: string;
  readonly isSystem: boolean;
  /** Nomad has decided to stop it. */
  readonly isStopping: boolean;
}

const allocation = z.object({
  JobID: z.string(),
  Job: z.object({ Type: z.string() }).nullish(),
  ClientStatus: z.string(),
  DesiredStatus: z.string(),
  DesiredTransition: z.object({ Migrate: z.boolean().nullish() }).nullish(),
});

const ENDED = new Set(['complete', 'failed', 'lost']);

/** Nomad leaves out, without a word, those of a namespace whose jobs the token may not read. */
export const listLiveAllocations = (nomad: HttpReader, nodeId: string): Promise<LiveAllocation[]> =>
  nomad.list(path`/v1/node/${nodeId}/allocations`, allocation, (wire) => {
    if (ENDED.has(wire.ClientStatus)) return undefined;
    const isStopping = wire.DesiredStatus !== 'run' || wire.DesiredTransition?.Migrate === true;
    return { job: wire.JobID, isSystem: wire.Job?.Type === 'system', isStopping };
  });

/** Nomad checks the right first, so neither the namespace nor the job need exist. */
export async function mayReadJobs(nomad: HttpReader, namespace: string): Promise<boolean> {
  const allocations = nomad.get('/v1/job/nomad-steward/allocations', z.unknown(), { namespace });
  return (await allocations.catch(tolerate(403))) !== undefined;
}

export interface Drain {
  /** Milliseconds from now until Nomad stops whatever is left. */
  readonly timeLeft: number;
  readonly ignoreSystemJobs: boolean;
  readonly meta: Readonly<Record<string, string>>;
}

/** Starts a drain, or replaces the deadline of one that is going on. */
export function startDrain(nomad: HttpClient, nodeId: string, drain: Drain): Promise<void> {
  // To Nomad, zero is no deadline at all, and -1 is at once.
  const Deadline = drain.timeLeft > 0 ? drain.timeLeft * NANOSECONDS_PER_MS : -1;
  const body = { DrainSpec: { Deadline, IgnoreSystemJobs: drain.ignoreSystemJobs }, Meta: drain.meta };
  return nomad.send({ method: 'POST', path: path`/v1/node/${nodeId}/drain`, body, repeatable: true });
}

export const purgeNode = (nomad: HttpClient, nodeId: string): Promise<void> =>
  nomad
    .send({ method: 'PUT', path: path`/v1/node/${nodeId}/purge`, repeatable: true })
    .catch(tolerate(/node not found/));
