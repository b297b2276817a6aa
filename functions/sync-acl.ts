import { reconcileRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { secretChangeEvent } from '../events/secrets-manager.ts';
import { syncClusters } from '../lib/sync/sync.ts';
import { reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run) => {
  // A secret's new version is only a reason to look: what is written follows from the manifest.
  const request = parseEvent(reconcileRequest, secretChangeEvent.safeParse(event).success ? {} : event);
  return reportOutcome(run, await syncClusters(run, request), request);
});
