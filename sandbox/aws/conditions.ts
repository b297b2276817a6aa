import { systemClock, type Clock } from '../../lib/core/clock.ts';

/** How slow and how limited the account is. AWS publishes none of the times. */
export interface Conditions {
  /** From `RotateSecret` to the rotation's first step, in milliseconds. */
  readonly rotationDelay: number;
  /** From a rotation's failed attempt to its next. */
  readonly retryDelay: number;
  /** How many invocations may run at once, of all functions together. A new account may have 10. */
  readonly lambdaConcurrency: number;
  /** How many versions a secret holds. */
  readonly versionQuota: number;
  /** Times the delays, and dates each reply. */
  readonly clock: Clock;
}

export const DEFAULT_CONDITIONS: Conditions = {
  rotationDelay: 0,
  retryDelay: 100,
  lambdaConcurrency: 1000,
  versionQuota: 100,
  clock: systemClock,
};
