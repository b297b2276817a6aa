import type { HttpReader } from '../clients/http/client.ts';
import { mayReadJobs } from '../clients/nomad/drains.ts';
import { listNamespaces } from '../clients/nomad/namespaces.ts';
import type { Node } from '../clients/nomad/nodes.ts';
import { StewardError } from '../core/errors.ts';
import type { Reader } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import type { ClusterWithNodes } from './clusters.ts';

/** No policy names it, so only a rule for `*` covers it. */
const ANY_NAMESPACE = 'nomad-steward-any-namespace';

/** A node, and the instance that it runs on. */
export type InstanceNode = Node & { readonly instanceId: string };

/** One cluster, as the plans of one run read it. */
export interface NodeContext {
  readonly reader: Reader;
  readonly cluster: ClusterWithNodes;
  readonly credential: Reference | undefined;
  readonly nomad: HttpReader;
  /** To a token that may not read their jobs, running tasks look like an empty node (N1). */
  readonly checkTasksAreVisible: () => Promise<void>;
}

async function checkNamespaces(nomad: HttpReader): Promise<void> {
  const namespaces = [ANY_NAMESPACE, ...(await listNamespaces(nomad))];
  const readable = await Promise.all(namespaces.map((namespace) => mayReadJobs(nomad, namespace)));
  const hidden = namespaces.find((_, index) => !readable[index]);
  if (hidden === undefined) return;
  const message = 'The token cannot see every task, so it cannot tell when they have stopped';
  const remedy = `Give it \`read-job\` in the namespace "${hidden === ANY_NAMESPACE ? '*' : hidden}".`;
  throw new StewardError('denied', message, { remedy });
}

export async function openCluster(reader: Reader, cluster: ClusterWithNodes): Promise<NodeContext> {
  // The function's role may not read `credential` when there is a narrower one.
  const credential = cluster.nodeCredential ?? cluster.credential;
  const nomad = await reader.connect(cluster, credential);
  let checking: Promise<void> | undefined;
  const checkTasksAreVisible = (): Promise<void> => (checking ??= checkNamespaces(nomad));
  return { reader, cluster, credential, nomad, checkTasksAreVisible };
}
