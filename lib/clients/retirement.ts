import * as z from 'zod';
import { parseJson } from '../core/parse-json.ts';

/**
 * Format 1 of the note that a retired token carries in place of its grants, which are in the server's own spelling:
 *
 *     steward-retired/1 {"at":"2026-01-31T12:00:00.000Z","had":{"Policies":[...]}}
 */
export const RETIRED = 'steward-retired/1 ';

export interface Retirement<Grants> {
  readonly at: number;
  readonly had: Grants;
}

export const retirementNote = ({ at, had }: Retirement<object>): string =>
  RETIRED + JSON.stringify({ at: new Date(at), had });

/** Makes a reader of notes. It gives nothing for any other text. */
export function retirementReader<Grants>(
  had: z.ZodType<Grants>,
): (note?: string) => Retirement<Grants> | undefined {
  const schema = z.object({ at: z.iso.datetime().transform(Date.parse), had });
  return (note) => (note?.startsWith(RETIRED) ? parseJson(schema, note.slice(RETIRED.length)) : undefined);
}
