import { noticeOf, type Notice, type Terminated, type Termination } from '../../events/node-events.ts';
import type { AutoScaling } from '../clients/aws/auto-scaling.ts';
import { MINUTE } from '../core/clock.ts';
import { failureOf, inCluster, type Failure, type Subject } from '../core/failure.ts';
import { memoize } from '../core/memoize.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { clustersWithNodes, type ClusterWithNodes } from './clusters.ts';
import { endOfWait, lifecycleHookOf, type Departure } from './deadlines.ts';
import { drainNode } from './drain.ts';
import { NodeApi, type InstanceNode } from './node-api.ts';
import { purgeOnceDown } from './purge.ts';
import { isSettled, merge, type NodeReport } from './report.ts';

/** How long a terminated instance's node is given to go down. After that, it is left to the schedule. */
const PURGE_TIMEOUT = 15 * MINUTE;

export interface Answer {
  readonly report: NodeReport;
  /** Another look at the same event could do more. */
  readonly isUnfinished: boolean;
}

/** The work of one invocation of `drain-nodes`. It never waits: the queue brings an unfinished event again. */
export class Drainer {
  readonly connect = memoize((cluster: ClusterWithNodes) => NodeApi.connect(this.#run, cluster));
  readonly #run: Run;
  readonly #autoScaling: AutoScaling;
  readonly #dryRun: boolean;
  /** So that the copies of an event in one batch do not race each other. */
  readonly #answerOnce = memoize((notice: Notice) => this.#answerNotice(notice), JSON.stringify);

  constructor(run: Run, autoScaling: AutoScaling, dryRun = false) {
    this.#run = run;
    this.#autoScaling = autoScaling;
    this.#dryRun = dryRun;
  }

  /** Gives one try to an EventBridge event. It never throws: an error is a failure in the report. */
  async answer(event: unknown, sentAt: number): Promise<Answer> {
    try {
      return await this.#answerOnce(noticeOf(event, sentAt));
    } catch (error) {
      const failures = [failureOf(this.#run.log, { subject: 'event' }, error)];
      this.#publishFailures(failures);
      return { report: merge({ failures }), isUnfinished: false };
    }
  }

  /** For an instance that is known to wait at a hook right now. Only the hook's own timeout gives up on it. */
  async resume(termination: Termination): Promise<NodeReport> {
    const drained = await this.#drain(termination, false);
    return merge(drained, await this.#endOrExtendHook(termination, isSettled(drained)));
  }

  async #answerNotice(notice: Notice): Promise<Answer> {
    const ignore = (reason: string): Answer => ({
      report: merge({ warnings: [reason] }),
      isUnfinished: false,
    });
    if (notice.kind === 'ignored') return ignore(notice.reason);
    if (notice.kind === 'terminated') return this.#terminated(notice);
    if (notice.kind === 'termination' && notice.hookName !== lifecycleHookOf(this.#run.manifest).name)
      return ignore(`The lifecycle hook ${notice.hookName} is not this manifest's.`);
    return this.#departing(notice);
  }

  async #departing(departure: Departure): Promise<Answer> {
    const isLate = this.#isLate(departure);
    const drained = await this.#drain(departure, isLate);
    const report =
      departure.kind === 'termination'
        ? merge(drained, await this.#endOrExtendHook(departure, isLate || isSettled(drained)))
        : drained;
    if (!isLate) return { report, isUnfinished: !isSettled(report) };

    const unstopped = report.waiting.map((what): Failure => ({
      subject: departure.instanceId,
      code: 'not-drained',
      message: `The time is over, and ${what} Check its jobs' \`kill_timeout\`, and whether a person changed the drain.`,
    }));
    const failures = [...report.failures, ...unstopped];
    this.#publishFailures(failures, departure.instanceId);
    return { report: { ...report, waiting: [], failures }, isUnfinished: false };
  }

  async #terminated({ instanceId, time }: Terminated): Promise<Answer> {
    const clusters = clustersWithNodes(this.#run.manifest).filter(({ nodes }) => nodes.purge);
    const { reports, unreachable } = await this.#onNodesOf(instanceId, clusters, (nodes, node) =>
      purgeOnceDown(nodes, node, this.#dryRun),
    );
    const report = merge(...reports, { failures: unreachable });
    return { report, isUnfinished: !isSettled(report) && this.#run.clock.now() < time + PURGE_TIMEOUT };
  }

  async #drain(departure: Departure, isStale: boolean): Promise<NodeReport> {
    const { instanceId } = departure;
    const { reports, unreachable } = await this.#onNodesOf(
      instanceId,
      clustersWithNodes(this.#run.manifest),
      (nodes, node) => drainNode(nodes, node, departure, { dryRun: this.#dryRun, isStale }),
    );
    // S2: an instance that one cluster knows does not wait for another that is down.
    if (reports.length > 0) return merge(...reports);
    if (unreachable.length > 0) return merge({ failures: unreachable });
    // A Spot warning comes for every instance of the region, but a group with our hook should hold only nodes.
    if (departure.kind === 'spot-interruption') return merge();
    return merge({
      warnings: [`The instance ${instanceId} is not a node. If it was, check \`instanceIdAttribute\`.`],
    });
  }

  /** Gives a report for each of an instance's nodes, and a failure for each cluster that could not be asked. */
  async #onNodesOf(
    instanceId: string,
    clusters: readonly ClusterWithNodes[],
    work: (nodes: NodeApi, node: InstanceNode) => Promise<NodeReport>,
  ): Promise<{ reports: NodeReport[]; unreachable: Failure[] }> {
    const subjectOf = (cluster: ClusterWithNodes): Subject => inCluster(cluster, `instance ${instanceId}`);
    const { results, failures } = await attemptEach(this.#run, clusters, subjectOf, async (cluster) => {
      const nodes = await this.connect(cluster);
      const failed = (error: unknown): NodeReport =>
        merge({ failures: [failureOf(this.#run.log, subjectOf(cluster), error)] });
      return Promise.all((await nodes.on(instanceId)).map((node) => work(nodes, node).catch(failed)));
    });
    return { reports: results.flat(), unreachable: failures };
  }

  async #endOrExtendHook(termination: Termination, mayEnd: boolean): Promise<Partial<NodeReport>> {
    const { instanceId } = termination;
    const mayExtend = lifecycleHookOf(this.#run.manifest).needsHeartbeats && !this.#isLate(termination);
    const report = mayEnd ? { changes: [{ action: 'continue' as const, instanceId }] } : {};
    if (this.#dryRun) return report;
    try {
      if (mayEnd) await this.#autoScaling.completeHook(termination);
      else if (mayExtend) await this.#autoScaling.extendHook(termination);
      return report;
    } catch (error) {
      return { failures: [failureOf(this.#run.log, { subject: instanceId }, error)] };
    }
  }

  #isLate(departure: Departure): boolean {
    return this.#run.clock.now() >= endOfWait(this.#run.manifest, departure);
  }

  #publishFailures(failures: readonly Failure[], instanceId?: string): void {
    for (const { cluster, code, message } of failures)
      this.#run.publish({
        type: 'Node Drain Failed',
        detail: { cluster, instanceId, error: { code, message } },
      });
  }
}
