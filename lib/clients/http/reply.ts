import * as z from 'zod';

/** Go sends an empty list as `[]`, as `null` or not at all. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
}

/** Milliseconds since the epoch. */
export const timestamp = z.string().transform(Date.parse).pipe(z.number());
