import * as z from 'zod';
import type { HttpReader } from '../http/client.ts';
import { answered, path } from '../http/request.ts';
import { listNames } from './names.ts';

/** The query of a list that spans every namespace. */
export const EVERYWHERE = { namespace: '*' };

export const listNamespaces = (nomad: HttpReader): Promise<string[]> => listNames(nomad, '/v1/namespaces');

/** False for a token that has no right in the namespace, and so cannot tell. */
export async function isNamespaceMissing(nomad: HttpReader, name: string): Promise<boolean> {
  try {
    await nomad.get(path`/v1/namespace/${name}`, z.unknown());
    return false;
  } catch (error) {
    if (answered(error, 403) || answered(error, 404)) return error.status === 404;
    throw error;
  }
}
