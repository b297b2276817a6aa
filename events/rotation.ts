import * as z from 'zod';
import { Sensitive } from '../lib/core/sensitive.ts';

/** What Secrets Manager sends for each step of a rotation. */
export const rotationEvent = z.object({
  Step: z.enum(['createSecret', 'setSecret', 'testSecret', 'finishSecret']),
  SecretId: z.string().min(1).max(2048),
  ClientRequestToken: z.string().min(32).max(64),
  RotationToken: z
    .string()
    .nullish()
    .transform((token) => (token ? new Sensitive(token) : undefined)),
});

export type RotationEvent = z.output<typeof rotationEvent>;
