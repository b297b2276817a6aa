import * as z from 'zod';
import type { ErrorCode } from './error-codes.ts';
import { codeOf, messageOf, StewardError } from './errors.ts';
import type { Log } from './log.ts';

export const failureSchema = z.object({
  /** Absent for what concerns no one cluster, such as a manifest that cannot be read. */
  cluster: z.string().optional(),
  /** What failed, as people say it: `apps/ci`, `apps: policy deploy`. */
  subject: z.string(),
  // A function of a later release may have codes that this one lacks.
  code: z.custom<ErrorCode>((code) => typeof code === 'string'),
  message: z.string(),
});

/** What a summary keeps of a failed piece of work. */
export type Failure = z.output<typeof failureSchema>;
export type Subject = Pick<Failure, 'cluster' | 'subject'>;

/** A cluster, or one thing in it. */
export const inCluster = ({ name }: { readonly name: string }, thing?: string): Subject => ({
  cluster: name,
  subject: thing ? `${name}: ${thing}` : name,
});

/** An error that Steward cannot explain is a bug, and only its stack says where. */
export function failureOf(log: Log, subject: Subject, error: unknown): Failure {
  if (error instanceof Error && !(error instanceof StewardError))
    log.warn(`Steward did not expect this error. Please report it.\n${error.stack}`);
  return { ...subject, code: codeOf(error), message: messageOf(error) };
}

/** For work that is of no use unless all of it succeeded. */
export function throwIfFailed([first]: readonly Failure[]): void {
  if (first) throw new StewardError(first.code, first.message);
}
