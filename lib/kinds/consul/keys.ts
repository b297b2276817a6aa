import * as z from 'zod';
import { matching } from '../../values/text.ts';

/** The keys that several of Consul's kinds share. */

export const name = matching(/^[\w-]{1,256}$/, 'up to 256 letters, digits, - and _');
export const description = z.string().default('');
export const selector = z.string().default('');
