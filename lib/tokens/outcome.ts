import type { Failure } from '../core/failure.ts';
import type { Revocation } from './revocation.ts';

/** What some work on tokens came to. */
export interface Outcome {
  readonly rotated: string[];
  readonly revoked: Revocation[];
  readonly warnings: string[];
  readonly failures: Failure[];
}

/** `results` are as `attemptEach` gives them. */
type Part = Partial<Outcome> & { readonly results?: readonly Partial<Outcome>[] };

export function mergeOutcomes(parts: readonly Part[]): Outcome {
  const all = parts.flatMap((part) => [...(part.results ?? []), part]);
  return {
    rotated: all.flatMap(({ rotated = [] }) => rotated),
    revoked: all.flatMap(({ revoked = [] }) => revoked),
    warnings: all.flatMap(({ warnings = [] }) => warnings),
    failures: all.flatMap(({ failures = [] }) => failures),
  };
}
