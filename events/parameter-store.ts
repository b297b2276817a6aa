import * as z from 'zod';
import { parameterPath } from '../lib/values/parameter-name.ts';
import { namesByPattern, type EventPattern } from './parse.ts';

const SOURCE = 'aws.ssm';
const CHANGE = 'Parameter Store Change';

/** An event may name a parameter at the top as `ci` or as `/ci`. */
function spellingsOf(name: string): string[] {
  const path = parameterPath(name);
  return path.includes('/', 1) ? [path] : [path, path.slice(1)];
}

/** Matches a new value of any of these parameters, in as many patterns as their names need. */
export const parameterChangePatterns = (names: readonly string[]): EventPattern[] =>
  namesByPattern([...new Set(names.flatMap(spellingsOf))]).map((name) => ({
    source: [SOURCE],
    detailType: [CHANGE],
    detail: { name, operation: ['Create', 'Update'] },
  }));

export const parameterChangeEvent = z.object({ source: z.literal(SOURCE), 'detail-type': z.literal(CHANGE) });
