import type { Failure } from '../core/failure.ts';

export interface NodeChange {
  /** `continue` completes the instance's lifecycle hook. */
  readonly action: 'drain' | 'continue' | 'purge';
  readonly instanceId: string;
  readonly cluster?: string;
  readonly nodeId?: string;
  readonly nodeName?: string;
}

/** What one look at some instances did and found. It is also the function's summary. */
export interface NodeReport {
  readonly changes: readonly NodeChange[];
  /** What is still being waited for, as sentences. */
  readonly waiting: readonly string[];
  readonly warnings: readonly string[];
  readonly failures: readonly Failure[];
}

export const merge = (...parts: readonly Partial<NodeReport>[]): NodeReport => ({
  changes: parts.flatMap(({ changes = [] }) => changes),
  waiting: parts.flatMap(({ waiting = [] }) => waiting),
  warnings: parts.flatMap(({ warnings = [] }) => warnings),
  failures: parts.flatMap(({ failures = [] }) => failures),
});

export const isSettled = ({ waiting, failures }: NodeReport): boolean =>
  waiting.length + failures.length === 0;
