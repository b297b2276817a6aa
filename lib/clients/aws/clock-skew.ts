import * as z from 'zod';
import { SECOND } from '../../core/clock.ts';
import { timestamp } from '../http/reply.ts';

/** A `Date` header is cut to whole seconds, and a server may reuse it for one more. */
const PRECISION = 2 * SECOND;

const dated = z.object({ headers: z.object({ date: timestamp }) });

/** How far a server's clock is ahead of this host's, at the least. 0 if its reply shows no difference. */
export function skewOf(response: unknown, sentAt: number, receivedAt: number): number | undefined {
  const date = dated.safeParse(response).data?.headers.date;
  if (date === undefined) return undefined;
  return date > receivedAt || date + PRECISION < sentAt ? date - receivedAt : 0;
}
