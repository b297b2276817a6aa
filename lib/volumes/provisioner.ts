import { setImmediate } from 'node:timers/promises';
import type * as z from 'zod';
import type { outgoingEvents } from '../../events/outgoing.ts';
import { aboutEvent, triggerOf, type VolumeRequest } from '../../events/volume-events.ts';
import { failureOf, inCluster, type Failure } from '../core/failure.ts';
import type { NomadCluster } from '../manifest/cluster.ts';
import { select } from '../manifest/selection.ts';
import { applyPlan, mergeReports, preview, subjectOf, type Report } from '../reconcile/apply.ts';
import { planEach } from '../reconcile/plan.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { planHostVolumes } from './host-plan.ts';
import { clustersWithVolumes, planCluster } from './plan.ts';
import { nodesChosenBy, planRelease, planRequest } from './requests.ts';
import type { VolumePlan } from './step.ts';
import type { Site } from './survey.ts';

/** The detail of a `Volume Failed`. */
export type Setback = z.output<(typeof outgoingEvents)['Volume Failed']>;

export interface Outcome {
  readonly report: Report;
  /** The failures that concern the event. A run for one node may meet those of others too. */
  readonly setbacks: readonly Setback[];
  /** The event's instance is not a node, or not yet. */
  readonly isEarly?: boolean;
}

const merge = (outcomes: readonly Outcome[]): Outcome => ({
  report: mergeReports(outcomes.map(({ report }) => report)),
  setbacks: outcomes.flatMap(({ setbacks }) => setbacks),
});

const setbackOf = ({ subject, code, message }: Failure, about: Omit<Setback, 'error'>): Setback => ({
  ...about,
  error: { code, message: `${subject}: ${message}` },
});

const idle = (warning: string): Outcome => ({
  report: { changes: [], warnings: [warning], failures: [] },
  setbacks: [],
});

const failed = (failures: Failure[], about: Omit<Setback, 'error'>): Outcome => ({
  report: { changes: [], warnings: [], failures },
  setbacks: failures.map((failure) => setbackOf(failure, about)),
});

/** The work of one invocation of `provision-volumes`. Give it all the events of a batch at once. */
export class Provisioner {
  readonly #run: Run;
  /** However many instances a batch names, a cluster is reconciled once. */
  readonly #passes = new Map<NomadCluster, Promise<Outcome>>();
  readonly #lookUps: Promise<unknown>[] = [];
  /** The last request for each volume, which the next one waits for. */
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(run: Run) {
    this.#run = run;
  }

  /** The usual run, on the schedule or by hand. */
  async reconcile({ cluster, dryRun }: { cluster?: string | undefined; dryRun: boolean }): Promise<Outcome> {
    const clusters = clustersWithVolumes(this.#run.manifest, cluster);
    return merge(await Promise.all(clusters.map((one) => this.#carryOut(one, planCluster, dryRun))));
  }

  /** Answers an EventBridge event. One that cannot be answered has that as its outcome. */
  async answer(event: unknown): Promise<Outcome> {
    try {
      const trigger = triggerOf(event, this.#run.manifest.name);
      switch (trigger.kind) {
        case 'launched':
          return await this.#launched(trigger.instanceId);
        case 'terminated':
          return await this.#terminated();
        case 'requested':
          return await this.#inTurn(trigger.request, planRequest);
        case 'released':
          return await this.#inTurn(trigger.request, planRelease);
        case 'ignored':
          return idle(trigger.reason);
      }
    } catch (error) {
      return failed([failureOf(this.#run.log, { subject: 'event' }, error)], aboutEvent(event));
    }
  }

  get #hostClusters(): NomadCluster[] {
    return clustersWithVolumes(this.#run.manifest).filter(({ volumes }) => volumes.length > 0);
  }

  /** The function's role may not read `credential` when there is a narrower one. */
  async #siteOf(cluster: NomadCluster): Promise<Site> {
    const run = this.#run;
    return {
      run,
      cluster,
      nomad: await run.connect(cluster, cluster.volumeCredential ?? cluster.credential),
    };
  }

  async #carryOut(
    cluster: NomadCluster,
    planner: (site: Site) => Promise<VolumePlan>,
    dryRun = false,
  ): Promise<Outcome> {
    const plan = await planEach(this.#run, [cluster], async () => planner(await this.#siteOf(cluster)));
    const report = dryRun ? preview(plan) : await applyPlan(plan, this.#run.log);
    const abouts = new Map(plan.steps.map(({ change, about }) => [subjectOf(change).subject, about]));
    const setbacks = report.failures.map((failure) =>
      setbackOf(failure, abouts.get(failure.subject) ?? { cluster: cluster.name }),
    );
    return { report, setbacks };
  }

  /** Waits for the batch's look-ups first, so that it sees every node that they found. */
  #pass(cluster: NomadCluster): Promise<Outcome> {
    const pass =
      this.#passes.get(cluster) ??
      setImmediate()
        .then(() => Promise.all(this.#lookUps))
        .then(() => this.#carryOut(cluster, planHostVolumes));
    this.#passes.set(cluster, pass);
    return pass;
  }

  /** V2: the event is only a reason to look. What is made follows from the manifest and the cluster. */
  async #launched(instanceId: string): Promise<Outcome> {
    const lookUp = attemptEach(this.#run, this.#hostClusters, inCluster, async (cluster) => {
      const nodes = await nodesChosenBy(await this.#siteOf(cluster), { instanceId });
      return nodes.filter(({ status }) => status === 'ready').map(({ id }) => ({ cluster, nodeId: id }));
    });
    this.#lookUps.push(lookUp);
    const { results, failures } = await lookUp;
    const nodes = results.flat();
    if (nodes.length === 0 && failures.length > 0) return failed(failures, {});
    if (nodes.length === 0)
      return { ...idle(`The instance ${instanceId} is not a ready node.`), isEarly: true };
    const clusters = new Set(nodes.map(({ cluster }) => cluster));
    const { report, setbacks } = merge(
      await Promise.all([...clusters].map((cluster) => this.#pass(cluster))),
    );
    const concerns = ({ volume, nodeId }: Setback): boolean =>
      volume === undefined || nodes.some((node) => node.nodeId === nodeId);
    return { report, setbacks: setbacks.filter(concerns) };
  }

  /** Nothing waits on a termination, and its instance may never have been a node, so it raises no alarm. */
  async #terminated(): Promise<Outcome> {
    const { report } = merge(await Promise.all(this.#hostClusters.map((cluster) => this.#pass(cluster))));
    return { report, setbacks: [] };
  }

  async #inTurn(
    request: VolumeRequest,
    planner: (site: Site, request: VolumeRequest) => Promise<VolumePlan>,
  ): Promise<Outcome> {
    const { volume, id } = request;
    const clusters = clustersWithVolumes(this.#run.manifest);
    const cluster = select('cluster with volumes', request.cluster, clusters, ({ name }) => name);
    const key = JSON.stringify([cluster.name, volume, id]);
    const turn = Promise.resolve(this.#turns.get(key)).then(() =>
      this.#carryOut(cluster, (site) => planner(site, request)),
    );
    this.#turns.set(key, turn);
    const { report, setbacks } = await turn;
    return { report, setbacks: setbacks.map((setback) => ({ ...setback, volume, id })) };
  }
}
