import type { Message } from '../../events/sqs.ts';
import { triggerOf, type Trigger } from '../../events/volume-events.ts';
import { aboutEvent, type VolumeRequest } from '../../events/volume-requests.ts';
import { failureOf, inCluster, type Failure } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import { select } from '../manifest/selection.ts';
import { applyPlan } from '../reconcile/apply.ts';
import { mergePlans, planEach } from '../reconcile/plan.ts';
import type { Answer } from '../reconcile/queue.ts';
import { reportOf, type Report, type Result } from '../reconcile/result.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { alarmsOf, concernsLaunch, concernsPurge, nextTryOf, type Alarm } from './alarms.ts';
import type { VolumePlan, VolumeStep } from './common/step.ts';
import { readInventory, type HostContext } from './host/inventory.ts';
import { planHostVolumes } from './host/plan.ts';
import { clustersWithVolumes, hasHostVolumes, openCluster } from './plan.ts';
import { planRelease } from './requests/release.ts';
import { nodesChosenBy, planRequest } from './requests/request.ts';

type VolumeResult = Result<VolumeStep>;
type Parsed = Message & { readonly trigger: Trigger | { kind: 'invalid'; failure: Failure } };

interface Try {
  readonly result: VolumeResult;
  /** For the failures that concern the event. */
  readonly alarms: Alarm[];
  readonly isEarly?: boolean;
}

function withAlarms(part: Partial<VolumeResult>, about?: object): Try {
  const result = mergePlans([part]);
  return { result, alarms: alarmsOf(result, about) };
}

function parse({ manifest, log }: Run, message: Message): Parsed {
  try {
    return { ...message, trigger: triggerOf(message.event, manifest.name, message.sentAt) };
  } catch (error) {
    return { ...message, trigger: { kind: 'invalid', failure: failureOf(log, { subject: 'event' }, error) } };
  }
}

/** As they were sent, but with the releases last, so that each knows of all the batch's requests (V6). */
export function inOrder(batch: readonly Parsed[]): Parsed[] {
  const rank = ({ trigger }: Parsed): number => (trigger.kind === 'released' ? 1 : 0);
  return batch.toSorted((a, b) => rank(a) - rank(b) || a.sentAt - b.sentAt);
}

/** Answers the events of one batch, side by side. */
export function answerTriggers(run: Run, messages: readonly Message[]): Promise<Answer<Report>[]> {
  const batch = inOrder(messages.map((message) => parse(run, message)));
  const clusters = clustersWithVolumes(run.manifest);
  const hostClusters = clusters.filter(hasHostVolumes);
  const open = memoize((name: string) =>
    openCluster(
      run,
      select('cluster with volumes', name, clusters, (one) => one.name),
      true,
    ),
  );

  async function apply(
    name: string,
    planner: (context: HostContext) => Promise<VolumePlan>,
  ): Promise<VolumeResult> {
    return applyPlan(run, await planEach(run, [{ name }], inCluster, async () => planner(await open(name))));
  }

  const readyNodesOn = memoize((instanceId: string) =>
    attemptEach(run, hostClusters, inCluster, async ({ name }) => {
      const nodes = await nodesChosenBy(await open(name), { instanceId });
      return nodes.filter(({ status }) => status === 'ready').map(({ id }) => ({ cluster: name, id }));
    }),
  );
  const lookUps = batch.flatMap(({ trigger }) =>
    trigger.kind === 'launched' ? readyNodesOn(trigger.instanceId) : [],
  );

  /** A cluster is reconciled once, after all the instances have been looked up, so that the plan covers them all. */
  const reconcileOnce = memoize(async (name: string) => {
    await Promise.all(lookUps);
    return apply(name, async (context) => planHostVolumes(await readInventory(context)));
  });

  async function reconcile(names: readonly string[], concerns: (alarm: Alarm) => boolean): Promise<Try> {
    const result = mergePlans(await Promise.all([...new Set(names)].map(reconcileOnce)));
    return { result, alarms: alarmsOf(result).filter(concerns) };
  }

  /** The event is only a reason to look. What is made follows from the manifest and the cluster (V2). */
  async function launched(instanceId: string): Promise<Try> {
    const { results, failures } = await readyNodesOn(instanceId);
    const nodes = results.flat();
    const nodeIds = nodes.map(({ id }) => id);
    const names = nodes.map(({ cluster }) => cluster);
    if (nodes.length > 0) return reconcile(names, (alarm) => concernsLaunch(alarm, nodeIds));
    if (failures.length > 0) return withAlarms({ failures });
    return {
      ...withAlarms({ warnings: [`The instance ${instanceId} is not a ready node.`] }),
      isEarly: true,
    };
  }

  /** The last request or release for each volume, which the next one waits for. */
  const lastInLine = new Map<string, Promise<unknown>>();

  async function inTurn(request: VolumeRequest, planner: typeof planRequest): Promise<Try> {
    const { cluster, volume, id } = request;
    const key = JSON.stringify([cluster, volume, id]);
    const turn = Promise.resolve(lastInLine.get(key));
    const result = turn.then(() => apply(cluster, (context) => planner(context, request)));
    lastInLine.set(key, result);
    return withAlarms(await result, { volume, id });
  }

  function attempt({ trigger, event }: Parsed): Try | Promise<Try> {
    const names = hostClusters.map(({ name }) => name);
    switch (trigger.kind) {
      case 'launched':
        return launched(trigger.instanceId);
      case 'terminated':
        // Nothing waits on a termination, and its instance may never have been a node, so it raises no alarm.
        return reconcile(names, () => false);
      case 'purged':
        return reconcile(names.includes(trigger.cluster) ? [trigger.cluster] : [], concernsPurge);
      case 'requested':
        return inTurn(trigger.request, planRequest);
      case 'released':
        return inTurn(trigger.request, planRelease);
      case 'ignored':
        return withAlarms({ warnings: [trigger.reason] });
      case 'invalid':
        return withAlarms({ failures: [trigger.failure] }, aboutEvent(event));
    }
  }

  return Promise.all(
    batch.map(async (message) => {
      const { result, alarms, isEarly } = await attempt(message);
      const summary = reportOf({ ...result, steps: result.steps.filter(({ isUnlisted }) => !isUnlisted) });
      return { message, summary, alarms, nextTry: nextTryOf(message, { alarms, isEarly }, run.clock.now()) };
    }),
  );
}
