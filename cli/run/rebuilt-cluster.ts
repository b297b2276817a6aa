import type { Cluster } from '../../lib/manifest/cluster.ts';
import { select } from '../../lib/manifest/selection.ts';
import type { Reader } from '../../lib/run/run.ts';
import { seemsRebuilt } from '../../lib/tokens/credential/rebuilt.ts';
import { logInAs } from '../../lib/tokens/issuers.ts';
import type { Reference } from '../../lib/values/references.ts';
import { requireVolumesBack } from '../../lib/volumes/rebuilt.ts';

interface InitRequest {
  readonly bootstrap: boolean;
  readonly token: Reference | undefined;
  /** The keys of the volumes that may be made anew. */
  readonly acceptEmpty: readonly string[];
}

/** Stops `init` before it hands the deployed functions a rebuilt cluster that lacks its held volumes (D1). */
export async function checkIfRebuilt(reader: Reader, cluster: Cluster, request: InitRequest): Promise<void> {
  const volumes = cluster.type === 'nomad' ? cluster.volumes : [];
  const accepted = request.acceptEmpty.map((key) => select('host volume', key, volumes, (one) => one.key));
  const held = volumes.filter((one) => one.whenNodeLost === 'hold' && !accepted.includes(one));
  if (cluster.type !== 'nomad' || held.length === 0) return;
  const token = request.token && (await logInAs(reader, cluster, request.token)) && request.token;
  // With neither, `init` gets in only by an earlier credential, which a rebuilt cluster does not know.
  if (!token && !request.bootstrap) return;
  if (await seemsRebuilt(reader, cluster, token)) await requireVolumesBack(reader, cluster, held, token);
}
