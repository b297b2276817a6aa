import type { HttpClient } from '../http/client.ts';
import { answered, path } from '../http/request.ts';

/** False for a token that has no right in the namespace, and so cannot tell. */
export async function isNamespaceMissing(nomad: HttpClient, name: string): Promise<boolean> {
  try {
    await nomad.send({ method: 'GET', path: path`/v1/namespace/${name}` });
    return false;
  } catch (error) {
    if (answered(error, 403) || answered(error, 404)) return error.status === 404;
    throw error;
  }
}
