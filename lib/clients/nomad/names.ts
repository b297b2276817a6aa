import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';

export const named = z.object({ Name: z.string() });

/** The names in one of Nomad's lists. It leaves out whatever the token has no right to. */
export const listNames = (nomad: HttpReader, route: string): Promise<string[]> =>
  nomad.list(route, named, ({ Name }) => Name);
