import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { NODE_QUEUE } from '../../events/node-events.ts';
import { AutoScaling } from '../../lib/clients/aws/auto-scaling.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { lifecycleHookOf } from '../../lib/nodes/deadlines.ts';
import { answerNotices, drainerOf } from '../../lib/nodes/drainer.ts';
import { summaryOf } from '../../lib/nodes/plan.ts';
import { catchUp } from '../../lib/nodes/schedule.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { answerQueue } from '../../lib/reconcile/queue.ts';
import { preview } from '../../lib/reconcile/result.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { startProxy, type Proxy } from '../support/proxy.ts';
import { hastyClock, startRun } from '../support/steward.ts';
import { PATIENT_CLIENT, QUICK_TO_NOTICE, runStubbornJob, until } from './jobs.ts';

/** One cluster for a file's tests. Steward reaches it, and AWS, through a proxy. */
export let nomad: Nomad, aws: Aws, toNomad: Proxy, toAws: Proxy;
let stewards = 0;

export function useCluster() {
  beforeAll(async () => {
    [nomad, aws] = await Promise.all([startNomad({ config: QUICK_TO_NOTICE }), startAws()]);
    [toNomad, toAws] = await Promise.all([startProxy(nomad.address), startProxy(aws.endpoint)]);
    aws.secrets.createSecret({ Name: 'management', SecretString: nomad.token });
  });
  afterAll(() => Promise.all([nomad, aws, toNomad, toAws].map((running) => running?.stop())));
}

export const api = (method: string, path: string, body?: unknown): Promise<any> =>
  nomad.api(method, path, body);

export async function addNode(name: string) {
  const instanceId = `i-${name}`;
  const client = await nomad.addClient({ name, meta: { instance: instanceId }, config: PATIENT_CLIENT });
  const { nodeId } = client;
  const read = () => api('GET', `/v1/node/${nodeId}`);
  return {
    ...client,
    instanceId,
    read,
    reaches: (state: object) => until(async () => expect(await read()).toMatchObject(state)),
    isKnown: async () => (await api('GET', '/v1/nodes')).some(({ ID }) => ID === nodeId),
    drain: (request: object) => api('POST', `/v1/node/${nodeId}/drain`, request),
    /** Until the test ends. */
    async run(settings = {}) {
      const job = await runStubbornJob(nomad, [nodeId], settings);
      onTestFinished(async () => {
        await job.remove();
        job.letStop(nodeId);
        await until(async () => {
          const allocations = await api('GET', `/v1/node/${nodeId}/allocations`);
          expect(allocations).not.toContainEqual(
            expect.objectContaining({ JobID: job.id, ClientStatus: 'running' }),
          );
        });
      });
      return { ...job, signalled: () => job.isSignalled(nodeId), stop: () => job.letStop(nodeId) };
    },
  };
}

export type TestNode = Awaited<ReturnType<typeof addNode>>;

export async function tokenWith(name: string, Rules: string) {
  await api('POST', `/v1/acl/policy/${name}`, { Name: name, Rules });
  const { SecretID } = await api('POST', '/v1/acl/token', { Type: 'client', Policies: [name] });
  aws.secrets.createSecret({ Name: name, SecretString: SecretID });
  return { secret: name };
}

export const spotWarning = (instanceId: string, time = Date.now()) => ({
  'detail-type': 'EC2 Spot Instance Interruption Warning',
  time: new Date(time).toISOString(),
  detail: { 'instance-id': instanceId, 'instance-action': 'terminate' },
});

export const terminated = (EC2InstanceId: string, more = {}) => ({
  'detail-type': 'EC2 Instance Terminate Successful',
  detail: { EC2InstanceId, ...more },
});

/** A manifest with a name and a group of its own, whose job runs in this process. */
export function newSteward(keys: object = {}, otherClusters: Record<string, object> = {}) {
  const name = `steward${++stewards}`;
  const apps = {
    type: 'nomad',
    address: toNomad.address,
    credential: { secret: 'management' },
    instanceIdAttribute: '${meta.instance}',
    nodes: {},
    ...keys,
  };
  const others = Object.entries(otherClusters).map(([key, other]) => [key, { ...apps, ...other }]);
  const manifest = { name, clusters: { apps, ...Object.fromEntries(others) } };
  const hook = lifecycleHookOf(loadManifest(manifest).manifest);
  aws.autoScaling.putLifecycleHook({
    AutoScalingGroupName: name,
    LifecycleHookName: hook.name,
    LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
    HeartbeatTimeout: hook.timeoutSeconds,
  });
  for (const proxy of [toNomad, toAws]) proxy.reset();
  const events: any[] = [];
  const logs: string[] = [];

  async function withRun<T>(ahead: number, work: (run, autoScaling) => Promise<T>): Promise<T> {
    const endpoint = { endpoint: toAws.address };
    const run = startRun(manifest, { aws: endpoint, clock: hastyClock(ahead) });
    const result = await work(run, new AutoScaling(run, endpoint));
    await run.close();
    events.push(...run.events);
    logs.push(...run.logs);
    return result;
  }

  /** Delivers a batch, `age` ms after it was sent. Gives the indexes of the messages that stay in the queue. */
  async function deliver(batch: unknown[], age = 0) {
    const Records = batch.map((event, index) => ({
      messageId: String(index),
      body: typeof event === 'string' ? event : JSON.stringify(event),
      attributes: { SentTimestamp: Date.now() },
    }));
    const reply = await withRun(age, (run) => answerQueue(run, { Records }, NODE_QUEUE, answerNotices));
    return reply.batchItemFailures.map(({ itemIdentifier }) => Number(itemIdentifier));
  }

  return {
    name,
    manifest,
    logs,
    deliver,
    /** Delivers an event again and again, as the queue would. */
    finish: (event: unknown) => until(async () => expect(await deliver([event])).toEqual([])),
    schedule: ({ dryRun = false } = {}) =>
      withRun(0, async (run, autoScaling) => {
        const drainer = drainerOf(run, dryRun ? preview : (plan) => applyPlan(run, plan));
        return summaryOf(await catchUp(drainer, autoScaling, { groupNames: [name] }));
      }),
    published: (type: string) => events.filter((event) => event.type === type).map(({ detail }) => detail),
    /** Has the group terminate an instance, and gives its wait at the hook. */
    terminate(instanceId: string) {
      let event;
      aws.autoScaling.launch(name, instanceId);
      aws.autoScaling.onEvent = (sent) => (event ??= sent);
      void aws.autoScaling.terminate(instanceId);
      return { event, action: aws.autoScaling.actions.at(-1)! };
    },
  };
}

export const writes = () => toNomad.calls.filter(({ method }) => method !== 'GET');
