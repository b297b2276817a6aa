import * as z from 'zod';
import { matching, refuse } from '../../values/text.ts';

/** The keys that several of Consul's kinds share. */

export const name = matching(/^[\w-]{1,256}$/, 'up to 256 letters, digits, - and _');
export const description = z.string().default('');
export const selector = z.string().default('');

export function distinctInAnyCase(objects: object, context: z.RefinementCtx): void {
  const seen = new Map<string, string>();
  for (const key of Object.keys(objects)) {
    const twin = seen.get(key.toLowerCase());
    if (twin) refuse(context, `is the same name as "${twin}" to Consul, which ignores case.`, key);
    seen.set(key.toLowerCase(), key);
  }
}
