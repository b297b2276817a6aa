import type { HttpClient } from '../http/client.ts';
import { answered, type Query } from '../http/request.ts';

/** Deletes a token or another ACL object, and succeeds if it is gone already. */
export async function deleteAclObject(consul: HttpClient, path: string, query?: Query): Promise<void> {
  try {
    await consul.send({ method: 'DELETE', path, query });
  } catch (error) {
    if (!answered(error, /Cannot find .* to delete/i)) throw error;
    // From 1.15, that is also the answer when it is the caller's own token that is gone.
    await consul.send({ method: 'GET', path: '/v1/acl/token/self' });
  }
}
