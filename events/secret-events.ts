import * as z from 'zod';

/** What Secrets Manager sends when a secret has a new current version. */
export const secretLabelUpdated = z.object({
  source: z.literal('aws.secretsmanager'),
  'detail-type': z.literal('Secret Label Updated'),
});
