import * as z from 'zod';
import { namesByPattern, type EventPattern } from './parse.ts';

const SOURCE = 'aws.secretsmanager';
const LABEL_UPDATED = 'Secret Label Updated';

/** Matches a new current version of any of these secrets, in as many patterns as their names need. */
export const secretChangePatterns = (names: readonly string[]): EventPattern[] =>
  namesByPattern(names).map((name) => ({
    source: [SOURCE],
    detailType: [LABEL_UPDATED],
    detail: { name, labelUpdated: ['AWSCURRENT'] },
  }));

export const secretChangeEvent = z.object({
  source: z.literal(SOURCE),
  'detail-type': z.literal(LABEL_UPDATED),
});
