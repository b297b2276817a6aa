import * as z from 'zod';

/** What a person, a schedule or a deployment sends. Strict, so that a misspelt `dryRun` never starts a real run. */
export const byHand = z.strictObject({
  dryRun: z.boolean().default(false),
  cluster: z.string().optional(),
  /** When false, a run with failures returns its summary like any other. */
  throwOnFailure: z.boolean().default(true),
});

export const reconcileRequest = byHand.extend({
  prune: z.boolean().default(false),
  /** A person has seen the plan, so the run may remove most of what the manifest owns. */
  confirmed: z.boolean().default(false),
});

export const syncRequest = reconcileRequest.extend({ adopt: z.boolean().default(false) });

/** With `now`, it saves a snapshot whether or not one is due. */
export const snapshotRequest = byHand.extend({ now: z.boolean().default(false) });

const globs = z.array(z.string().trim().min(1).max(256)).default([]);

/** A login must match one glob of each list that has any. */
export const loginFilter = z.strictObject({ user: globs, method: globs, role: globs });
export type LoginFilter = z.output<typeof loginFilter>;

export const hasFilter = (filter: LoginFilter): boolean => Object.values(filter).flat().length > 0;

const loginId = z.strictObject({ cluster: z.string(), accessorId: z.string() });
export type LoginId = z.output<typeof loginId>;

export const sweepRequest = reconcileRequest.extend({
  rotate: z.array(z.string()).default([]),
  revokeOld: z.boolean().default(false),
  /** Lists every token in place of sweeping. */
  audit: z.boolean().default(false),
  /** Lists the logins that match, in place of sweeping. */
  logins: loginFilter.optional(),
  /** Revokes these, if they match `logins`. */
  revokeLogins: z.array(loginId).optional(),
  /** Answers this about `cluster`, in place of sweeping. */
  whoCan: z
    .strictObject({ verb: z.string(), resource: z.string(), namespace: z.string().optional() })
    .optional(),
});
