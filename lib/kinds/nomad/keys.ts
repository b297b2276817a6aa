import * as z from 'zod';
import { matching, text } from '../../values/text.ts';

/** The keys that several of Nomad's kinds share. */

export const name = matching(/^[A-Za-z0-9-]{1,128}$/, 'up to 128 letters, digits and -');
export const description = z
  .string()
  .refine((written) => Buffer.byteLength(written) <= 256, "is longer than Nomad's limit of 256 bytes.")
  .default('')
  .describe('A note for people, of up to 256 bytes.');
export const strings = z.record(text, z.string()).default({});

export const withOtherDescription = <Spec extends { description?: string | undefined }>(
  spec: Spec,
): Spec => ({
  ...spec,
  description: spec.description ? '' : '-',
});
