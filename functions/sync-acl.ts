import { syncRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { secretChangeEvent } from '../events/secrets-manager.ts';
import { syncClusters } from '../lib/sync/sync.ts';
import { qualifierOf, reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run, context) => {
  // A secret's new version is only a reason to look: what is written follows from the manifest.
  const request = parseEvent(syncRequest, secretChangeEvent.safeParse(event).success ? {} : event);
  const occasion = { isUnattended: !request.confirmed, isDeployment: qualifierOf(context) !== undefined };
  return reportOutcome(run, await syncClusters(run, { ...request, ...occasion }), request);
});
