import * as z from 'zod';
import { inBatches } from '../lib/core/batches.ts';
import type { EventPattern } from './parse.ts';

const SOURCE = 'aws.secretsmanager';
const LABEL_UPDATED = 'Secret Label Updated';
/** A rule's pattern holds 2,048 characters in all. */
const MAX_NAME_BYTES = 1800;

/** Matches a new current version of any of these secrets, in as many patterns as their names need. */
export const secretChangePatterns = (names: readonly string[]): EventPattern[] =>
  inBatches(names, MAX_NAME_BYTES).map((name) => ({
    source: [SOURCE],
    detailType: [LABEL_UPDATED],
    detail: { name, labelUpdated: ['AWSCURRENT'] },
  }));

export const secretChangeEvent = z.object({
  source: z.literal(SOURCE),
  'detail-type': z.literal(LABEL_UPDATED),
});
