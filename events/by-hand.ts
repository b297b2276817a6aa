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

export const sweepRequest = reconcileRequest.extend({
  rotate: z.array(z.string()).default([]),
  revokeOld: z.boolean().default(false),
  /** Lists every token in place of sweeping. */
  audit: z.boolean().default(false),
  /** Answers this about `cluster`, in place of sweeping. */
  whoCan: z
    .strictObject({ verb: z.string(), resource: z.string(), namespace: z.string().optional() })
    .optional(),
});
