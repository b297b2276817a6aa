import * as z from 'zod';

/** Reports a fault from inside a refinement or a transform. */
export function refuse(context: z.RefinementCtx, message: string, ...path: PropertyKey[]): never {
  context.addIssue({ code: 'custom', message, path });
  return z.NEVER;
}

export const text = z.string().min(1, 'is empty. Give it a value or leave it out.');
export const texts = z.array(text).default([]);

export const matching = (pattern: RegExp, rule: string): z.ZodString =>
  z.string().regex(pattern, `must be ${rule}.`);
