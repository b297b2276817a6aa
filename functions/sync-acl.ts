import { syncRequest } from '../events/by-hand.ts';
import type { StartedBy } from '../events/outgoing.ts';
import { parameterChangeEvent } from '../events/parameter-store.ts';
import { parseEvent } from '../events/parse.ts';
import { secretChangeEvent } from '../events/secrets-manager.ts';
import { MINUTE } from '../lib/core/clock.ts';
import { selectClusters } from '../lib/manifest/selection.ts';
import { syncClusters } from '../lib/sync/sync.ts';
import { bootstrapNewClusters } from '../lib/tokens/credential/unattended.ts';
import { qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

/** How long a deployment waits for a new cluster's servers. It leaves time for the sync. */
const STARTING_PATIENCE = 3 * MINUTE;

export const handler = stewardHandler(async (event, run, context) => {
  // A secret's new version is only a reason to look: what is written follows from the manifest.
  const isSecretChange = secretChangeEvent.or(parameterChangeEvent).safeParse(event).success;
  const request = parseEvent(syncRequest, isSecretChange ? {} : event);
  const isDeployment = qualifierOf(context) !== undefined;
  function startedBy(): StartedBy {
    if (isDeployment) return 'deployment';
    if (isSecretChange) return 'secret';
    return request.confirmed ? 'person' : 'routine';
  }
  const occasion = { isUnattended: !request.confirmed, isDeployment, startedBy: startedBy() };

  const clusters = request.dryRun ? [] : selectClusters(run.manifest, request.cluster);
  const unready = await bootstrapNewClusters(run, clusters, isDeployment ? STARTING_PATIENCE : 0);
  const summary = await syncClusters(run, { ...request, ...occasion });
  // With no credential, all else fails in that cluster too.
  const others = summary.failures.filter(({ cluster }) => !unready.some((one) => one.cluster === cluster));
  return reportOutcome(run, { ...summary, failures: [...unready, ...others] }, request);
});
