import { reconcileRequest } from '../events/by-hand.ts';
import { has, parseEvent } from '../events/parse.ts';
import { VOLUME_QUEUE } from '../events/volume-events.ts';
import { applyPlan } from '../lib/reconcile/apply.ts';
import { mergePlans } from '../lib/reconcile/plan.ts';
import { answerOnce, answerQueue, raise } from '../lib/reconcile/queue.ts';
import { preview, reportOf } from '../lib/reconcile/result.ts';
import { alarmsOf } from '../lib/volumes/alarms.ts';
import { clustersWithVolumes, planVolumes } from '../lib/volumes/plan.ts';
import { answerTriggers } from '../lib/volumes/provisioner.ts';
import { reportOutcome, stewardHandler } from './middleware.ts';

export const handler = stewardHandler(async (event, run) => {
  if (has(event, 'Records')) return answerQueue(run, event, VOLUME_QUEUE, answerTriggers);
  if (has(event, 'detail-type'))
    return reportOutcome(run, await answerOnce(run, event, answerTriggers), parseEvent(reconcileRequest, {}));

  const request = parseEvent(reconcileRequest, event);
  // Each cluster by itself, so that a slow one holds up no other (S2).
  const results = clustersWithVolumes(run.manifest, request.cluster).map(async ({ name }) => {
    const plan = await planVolumes(run, { cluster: name, isFunction: true });
    return request.dryRun ? preview(plan) : applyPlan(run, plan);
  });
  const result = mergePlans(await Promise.all(results));
  if (request.dryRun) return reportOutcome(run, { ...reportOf(result), volumes: result.checks }, request);
  raise(run, alarmsOf(result));
  return reportOutcome(run, reportOf(result), request);
});
