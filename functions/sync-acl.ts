import { syncRequest } from '../events/by-hand.ts';
import type { StartedBy } from '../events/outgoing.ts';
import { parseEvent } from '../events/parse.ts';
import { secretChangeEvent } from '../events/secrets-manager.ts';
import { syncClusters } from '../lib/sync/sync.ts';
import { qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run, context) => {
  // A secret's new version is only a reason to look: what is written follows from the manifest.
  const isSecretChange = secretChangeEvent.safeParse(event).success;
  const request = parseEvent(syncRequest, isSecretChange ? {} : event);
  const isDeployment = qualifierOf(context) !== undefined;
  function startedBy(): StartedBy {
    if (isDeployment) return 'deployment';
    if (isSecretChange) return 'secret';
    return request.confirmed ? 'person' : 'routine';
  }
  const occasion = { isUnattended: !request.confirmed, isDeployment, startedBy: startedBy() };
  return reportOutcome(run, await syncClusters(run, { ...request, ...occasion }), request);
});
