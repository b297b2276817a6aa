import * as z from 'zod';

/** The health of one thing that is not a declared token. */
export const checkSchema = z.object({
  cluster: z.string(),
  /** As people say it: `credential`, `host volume postgres`. */
  name: z.string(),
  /** The name of a credential's secret. */
  secret: z.string().optional(),
  state: z.string(),
  healthy: z.boolean(),
  createTime: z.string().optional(),
  expirationTime: z.string().optional(),
  /** What is wrong, in whole sentences. */
  reason: z.string().optional(),
  /** What to run, in order. */
  commands: z.array(z.string()).optional(),
});

export type Check = z.output<typeof checkSchema>;
