import * as z from 'zod';
import { Sensitive } from '../core/sensitive.ts';
import type { HttpClient } from './http/client.ts';
import { answered } from './http/request.ts';
import type { Bootstrapped } from './issuer.ts';

export const BOOTSTRAP_PATH = '/v1/acl/bootstrap';
/** As Nomad and as Consul say it. */
const CLOSED = /bootstrap (already done|no longer allowed)/;

const reply = z
  .object({ SecretID: z.string() })
  .transform((wire) => ({ token: new Sensitive(wire.SecretID) }));

/** The call is the same in both products. */
export async function bootstrapAcls(client: HttpClient, secret: Sensitive): Promise<Bootstrapped> {
  const body = { BootstrapSecret: secret };
  try {
    return await client.send({ method: 'PUT', path: BOOTSTRAP_PATH, body, repeatable: true, reply });
  } catch (error) {
    if (!answered(error, CLOSED)) throw error;
    return { resetIndex: /reset index: (\d+)/.exec(error.message)?.[1] };
  }
}
