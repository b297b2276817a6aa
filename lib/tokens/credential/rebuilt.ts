import { ownSecretOf, type Cluster } from '../../manifest/cluster.ts';
import type { Reader } from '../../run/run.ts';
import type { Reference } from '../../values/references.ts';
import { readCurrent } from '../current.ts';
import { listMarked, logInAs } from '../issuers.ts';
import { tokenShapedIn } from '../ownership.ts';
import { BOOTSTRAP } from './bootstrap.ts';

/** Whether the secret holds a credential that was in use, and that the cluster does not know. */
async function hasDeadCredential(reader: Reader, cluster: Cluster): Promise<boolean> {
  const name = ownSecretOf(cluster.credential);
  const secret = name && (await reader.secrets.describe(name));
  // The token of a first bootstrap that was cut short may never have been sent.
  if (!secret || secret.isDeleted || secret.current === secret.labels.get(BOOTSTRAP)) return false;
  const credential = tokenShapedIn(await readCurrent(reader, secret));
  return credential !== undefined && !(await logInAs(reader, cluster, credential));
}

/** Whether a cluster has lost all trace of this manifest. Only a `token` that works can find one. */
export async function seemsRebuilt(
  reader: Reader,
  cluster: Cluster,
  token: Reference | undefined,
): Promise<boolean> {
  if (!(await hasDeadCredential(reader, cluster))) return false;
  const marked = token ? await listMarked(reader, { ...cluster, credential: token }) : [];
  return !marked.some(({ manifest }) => manifest === reader.manifest.name);
}
