import type * as z from 'zod';

/** Nothing, for text that is not JSON of this shape. The parsers' errors are dropped, since they quote the text. */
export function parseJson<T>(schema: z.ZodType<T>, text = ''): T | undefined {
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
