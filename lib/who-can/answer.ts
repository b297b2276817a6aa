import * as z from 'zod';
import { failureSchema } from '../core/failure.ts';

const grantee = z.object({
  kind: z.enum(['anonymous', 'login', 'access', 'workload', 'token']),
  name: z.string(),
  accessorId: z.string().optional(),
  /** Each way by which it may, as `role engineers > policy deploy`. */
  via: z.array(z.string()).readonly(),
  /** Why Steward cannot judge whether it may. */
  doubts: z.array(z.string()).readonly().optional(),
});
export type Grantee = z.output<typeof grantee>;

export const answerSchema = z.object({
  grantees: z.array(grantee),
  /** The ways to do it that the list does not cover. */
  unseen: z.array(z.string()),
  warnings: z.array(z.string()),
  failures: z.array(failureSchema),
});
export type Answer = z.output<typeof answerSchema>;
