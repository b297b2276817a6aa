import { reconcileRequest } from '../events/by-hand.ts';
import { parseEvent } from '../events/parse.ts';
import { secretChangeEvent } from '../events/secrets-manager.ts';
import { applyAcl } from '../lib/acl/apply.ts';
import { planAcl } from '../lib/acl/plan.ts';
import { preview } from '../lib/reconcile/apply.ts';
import { reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run) => {
  // A secret's new version is only a reason to look: what is written follows from the manifest.
  const request = parseEvent(reconcileRequest, secretChangeEvent.safeParse(event).success ? {} : event);
  const plan = await planAcl(run, request);
  return reportOutcome(request.dryRun ? preview(plan) : await applyAcl(run, plan), request);
});
