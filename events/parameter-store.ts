import * as z from 'zod';
import { inBatches } from '../lib/core/batches.ts';
import { parameterPath } from '../lib/values/parameter-name.ts';
import type { EventPattern } from './parse.ts';

const SOURCE = 'aws.ssm';
const CHANGE = 'Parameter Store Change';
/** A rule's pattern holds 2,048 characters in all. */
const MAX_NAME_BYTES = 1800;

/** An event may name a parameter at the top as `ci` or as `/ci`. */
function spellingsOf(name: string): string[] {
  const path = parameterPath(name);
  return path.includes('/', 1) ? [path] : [path, path.slice(1)];
}

/** Matches a new value of any of these parameters, in as many patterns as their names need. */
export const parameterChangePatterns = (names: readonly string[]): EventPattern[] =>
  inBatches([...new Set(names.flatMap(spellingsOf))], MAX_NAME_BYTES).map((name) => ({
    source: [SOURCE],
    detailType: [CHANGE],
    detail: { name, operation: ['Create', 'Update'] },
  }));

export const parameterChangeEvent = z.object({ source: z.literal(SOURCE), 'detail-type': z.literal(CHANGE) });
