import { setImmediate } from 'node:timers/promises';
import type * as z from 'zod';
import type { outgoingEvents } from '../../events/outgoing.ts';
import { triggerOf } from '../../events/volume-events.ts';
import { aboutEvent, type VolumeRequest } from '../../events/volume-requests.ts';
import { failureOf, inCluster, type Failure } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import { select } from '../manifest/selection.ts';
import { applyPlan } from '../reconcile/apply.ts';
import { planEach } from '../reconcile/plan.ts';
import { mergeReports, preview, reportOf, subjectOf, type Report } from '../reconcile/result.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { planHostVolumes } from './host-plan.ts';
import { openCluster, type ClusterContext } from './inventory.ts';
import { clustersWithVolumes, planCluster } from './plan.ts';
import { planRelease } from './releases.ts';
import { nodesChosenBy, planRequest } from './requests.ts';
import type { VolumePlan } from './step.ts';

/** The detail of a `Volume Failed`. */
export type VolumeFailure = z.output<(typeof outgoingEvents)['Volume Failed']>;

export interface VolumeOutcome {
  readonly report: Report;
  /** The failures that concern the event. Reconciling for one node also reports other nodes' failures. */
  readonly volumeFailures: readonly VolumeFailure[];
  /** The event's instance is not a node, or not yet. */
  readonly isEarly?: boolean;
}

const merge = (outcomes: readonly VolumeOutcome[]): VolumeOutcome => ({
  report: mergeReports(outcomes.map(({ report }) => report)),
  volumeFailures: outcomes.flatMap(({ volumeFailures }) => volumeFailures),
});

/** For an event that failed before there was a plan. */
const failed = (failures: Failure[], identity: Omit<VolumeFailure, 'error'> = {}): VolumeOutcome => ({
  report: { changes: [], warnings: [], failures },
  volumeFailures: failures.map(({ subject, code, message }) => ({
    ...identity,
    error: { code, message: `${subject}: ${message}` },
  })),
});

/** Names the volume of each step that failed. */
function outcomeOfPlan(
  { name: cluster }: NomadCluster,
  { steps }: VolumePlan,
  report: Report,
): VolumeOutcome {
  const bySubject = new Map(steps.map((step) => [subjectOf(step.change).subject, step]));
  const volumeFailures = report.failures.map(({ subject, code, message }): VolumeFailure => {
    const step = bySubject.get(subject);
    return {
      cluster,
      ...step?.identity,
      error: { code: step?.isHeld ? 'held' : code, message: `${subject}: ${message}` },
    };
  });
  return { report, volumeFailures };
}

const ignored = (warning: string): VolumeOutcome => ({
  report: { changes: [], warnings: [warning], failures: [] },
  volumeFailures: [],
});

/** The work of one invocation of `provision-volumes`. Give it all the events of a batch at once. */
export class Provisioner {
  readonly #run: Run;
  /** The function's role may not read `credential` when there is a narrower one. */
  readonly #connect = memoize((cluster: NomadCluster) =>
    openCluster(this.#run, cluster, cluster.volumeCredential ?? cluster.credential),
  );
  readonly #lookUps: Promise<unknown>[] = [];
  /** A batch reconciles a cluster once, after all its instances have been looked up, so that the plan covers them all. */
  readonly #reconcileOnce = memoize(async (cluster: NomadCluster) => {
    await setImmediate();
    await Promise.all(this.#lookUps);
    return this.#planAndApply(cluster, planHostVolumes);
  });
  /** The last request for each volume, which the next one waits for. */
  readonly #lastRequests = new Map<string, Promise<unknown>>();

  constructor(run: Run) {
    this.#run = run;
  }

  /** The usual run, on the schedule or by hand. */
  async reconcile({
    cluster,
    dryRun,
  }: {
    cluster?: string | undefined;
    dryRun: boolean;
  }): Promise<VolumeOutcome> {
    const clusters = clustersWithVolumes(this.#run.manifest, cluster);
    return merge(await Promise.all(clusters.map((one) => this.#planAndApply(one, planCluster, dryRun))));
  }

  /** Handles one EventBridge event. It never throws: an error is a failure in the outcome. */
  async answer(event: unknown, sentAt = this.#run.clock.now()): Promise<VolumeOutcome> {
    try {
      const trigger = triggerOf(event, this.#run.manifest.name, sentAt);
      switch (trigger.kind) {
        case 'launched':
          return await this.#launched(trigger.instanceId);
        case 'terminated':
          return await this.#terminated();
        case 'purged':
          return await this.#purged(trigger.cluster);
        case 'requested':
          return await this.#answerInOrder(trigger.request, planRequest);
        case 'released':
          // V6: the batch's requests go first, so that a release knows of them all.
          await setImmediate();
          return await this.#answerInOrder(trigger.request, planRelease);
        case 'ignored':
          return ignored(trigger.reason);
      }
    } catch (error) {
      return failed([failureOf(this.#run.log, { subject: 'event' }, error)], aboutEvent(event));
    }
  }

  get #hostClusters(): NomadCluster[] {
    return clustersWithVolumes(this.#run.manifest).filter(({ volumes }) => volumes.length > 0);
  }

  async #planAndApply(
    cluster: NomadCluster,
    planner: (context: ClusterContext) => Promise<VolumePlan>,
    dryRun = false,
  ): Promise<VolumeOutcome> {
    const plan = await planEach(this.#run, [cluster], inCluster, async () =>
      planner(await this.#connect(cluster)),
    );
    return outcomeOfPlan(cluster, plan, reportOf(dryRun ? preview(plan) : await applyPlan(this.#run, plan)));
  }

  async #reconcileAll(clusters: Iterable<NomadCluster>): Promise<VolumeOutcome> {
    return merge(await Promise.all([...clusters].map(this.#reconcileOnce)));
  }

  /** V2: the event is only a reason to look. What is made follows from the manifest and the cluster. */
  async #launched(instanceId: string): Promise<VolumeOutcome> {
    const lookUp = attemptEach(this.#run, this.#hostClusters, inCluster, async (cluster) => {
      const nodes = await nodesChosenBy(await this.#connect(cluster), { instanceId });
      return nodes.filter(({ status }) => status === 'ready').map(({ id }) => ({ cluster, nodeId: id }));
    });
    this.#lookUps.push(lookUp);
    const { results, failures } = await lookUp;
    const nodes = results.flat();
    if (nodes.length === 0 && failures.length > 0) return failed(failures);
    if (nodes.length === 0)
      return { ...ignored(`The instance ${instanceId} is not a ready node.`), isEarly: true };
    const clusters = new Set(nodes.map(({ cluster }) => cluster));
    const { report, volumeFailures } = await this.#reconcileAll(clusters);
    const concerns = ({ volume, nodeId, error }: VolumeFailure): boolean =>
      (volume ?? nodeId) === undefined ||
      error.code === 'held' ||
      nodes.some((node) => node.nodeId === nodeId);
    return { report, volumeFailures: volumeFailures.filter(concerns) };
  }

  /** Nothing waits on a termination, and its instance may never have been a node, so it raises no alarm. */
  async #terminated(): Promise<VolumeOutcome> {
    const { report } = await this.#reconcileAll(this.#hostClusters);
    return { report, volumeFailures: [] };
  }

  /** A lost volume's place is free from now on. That no node can take it yet is usual, and raises no alarm. */
  async #purged(clusterName: string): Promise<VolumeOutcome> {
    const clusters = this.#hostClusters.filter(({ name }) => name === clusterName);
    const { report, volumeFailures } = await this.#reconcileAll(clusters);
    const isShortage = ({ nodeId, error }: VolumeFailure): boolean => error.code === 'blocked' && !nodeId;
    return { report, volumeFailures: volumeFailures.filter((failure) => !isShortage(failure)) };
  }

  async #answerInOrder(
    request: VolumeRequest,
    planner: (context: ClusterContext, request: VolumeRequest) => Promise<VolumePlan>,
  ): Promise<VolumeOutcome> {
    const { volume, id } = request;
    const clusters = clustersWithVolumes(this.#run.manifest);
    const cluster = select('cluster with volumes', request.cluster, clusters, ({ name }) => name);
    const key = JSON.stringify([cluster.name, volume, id]);
    const outcome = Promise.resolve(this.#lastRequests.get(key)).then(() =>
      this.#planAndApply(cluster, (context) => planner(context, request)),
    );
    this.#lastRequests.set(key, outcome);
    const { report, volumeFailures } = await outcome;
    return { report, volumeFailures: volumeFailures.map((failure) => ({ ...failure, volume, id })) };
  }
}
