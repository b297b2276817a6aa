import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { NODE_QUEUE } from '../../events/node-events.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { hasCode } from '../../lib/core/errors.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { lifecycleHookOf } from '../../lib/nodes/deadlines.ts';
import type { NomadClient } from '../../sandbox/agents/nomad.ts';
import { AUTO_SCALING_GROUP as GROUP } from '../../sandbox/functions.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import type { Dice } from './dice.ts';
import type { Part, Stage } from './part.ts';
import { until } from './until.ts';

const POOL = 'leaving';
/** More nodes than this, waiting at the hook, would only load the machine. */
const MAX_WAITING = 2;

/** No soak lasts until that deadline, so it excuses no hook. */
export const NODES = { instanceIdAttribute: '${meta.instance}', nodes: { drain: { deadline: '12h' } } };

/** By default a new leader gives each node five minutes, and no leader here lasts long enough to see one go down. */
export const QUICK_TO_NOTICE = 'server {\n min_heartbeat_ttl = "2s"\n failover_heartbeat_ttl = "15s"\n}';

/** Nomad's client waits up to 30 s after each leader that dies under it, so one may not join in time. */
function unlessItNeverJoined(error: unknown): undefined {
  if (!hasCode(error, 'sandbox-failed')) throw error;
}

/** Its file exists while it runs. It takes 6 seconds to stop, which is three of Steward's looks. */
const SCRIPT = `trap 'sleep 6; rm "$0"; exit' INT; touch "$0"; while sleep 1; do :; done`;

function jobIn(folder: string): object {
  const task = {
    Name: 'task',
    Driver: 'raw_exec',
    Config: { command: 'sh', args: ['-c', SCRIPT, join(folder, '${meta.instance}.${NOMAD_ALLOC_ID}')] },
    KillTimeout: 30e9,
    Resources: { CPU: 10, MemoryMB: 16 },
  };
  // Or Nomad would call the task lost when a busy machine delays a heartbeat, and Steward takes Nomad's word.
  const group = { Name: 'group', Tasks: [task], Disconnect: { LostAfter: 12 * 3600e9 } };
  return { ID: 'slow-to-stop', Type: 'system', NodePool: POOL, TaskGroups: [group] };
}

const listedNodes = z.array(z.object({ ID: z.string(), NodePool: z.string(), Status: z.string() }));

/** Gives the group Steward's hook, and returns the queue of `drain-nodes`, sped up to a look every 2 seconds. */
function addTriggers({ aws, manifest, functions }: Stage) {
  aws.autoScaling.putLifecycleHook({
    AutoScalingGroupName: GROUP,
    LifecycleHookName: lifecycleHookOf(loadManifest(manifest).manifest).name,
    LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
  });
  const mapping = { reportBatchItemFailures: true, maxConcurrency: 2, speed: 25 };
  return aws.addQueue('drain-nodes', functions.drainer, { ...NODE_QUEUE, ...mapping });
}

/** N1 and N2: instances with a task on them leave their group, and others take their place. */
export async function drains(stage: Stage): Promise<Part> {
  const { nomad, aws, functions, without } = stage;
  const { autoScaling } = aws;
  const queue = addTriggers(stage);
  const folder = scratchFolder('tasks').path;
  const work = { drains: 0, purges: 0 };
  const terminated = new Set<string>();
  const purgedAlive = new Set<string>();
  let launches = 0;
  let hooksEndedEarly = 0;

  const runsTask = ({ name }: NomadClient): boolean =>
    readdirSync(folder).some((file) => file.startsWith(`${name}.`));
  const countWaiting = (): number => autoScaling.actions.filter(({ ending }) => !ending).length;
  const listNodes = async (): Promise<z.output<typeof listedNodes>> =>
    listedNodes.parse(await nomad.api('GET', '/v1/nodes')).filter(({ NodePool }) => NodePool !== 'default');

  /** A node is named after its instance. */
  function launch(nodePool = POOL): Promise<NomadClient> {
    const name = `i-${++launches}`;
    autoScaling.instances.set(name, GROUP);
    return nomad.addClient({ name, nodePool, meta: { instance: name } });
  }

  /** Its node goes down and its termination is on record, but the instance lives, so it must not be purged. */
  function returnToWarmPool(node: NomadClient): Promise<void> {
    autoScaling.activities.push({
      AutoScalingGroupName: GROUP,
      Description: `Terminating EC2 instance: ${node.name}`,
      StartTime: new Date(),
      StatusCode: 'Successful',
    });
    return node.kill();
  }

  async function shutDown(node: NomadClient): Promise<void> {
    if (runsTask(node)) hooksEndedEarly++;
    await node.kill();
    terminated.add(node.nodeId);
  }

  const [stopped, first] = await Promise.all([launch('warm'), launch()]);
  await returnToWarmPool(stopped);
  await nomad.api('PUT', '/v1/jobs', { Job: jobIn(folder) });
  let next: NomadClient | undefined = first;

  async function scaleIn(dice: Dice): Promise<void> {
    if (countWaiting() >= MAX_WAITING) return;
    const node = next ?? (await launch().catch(unlessItNeverJoined));
    next = undefined;
    if (!node) return;
    await until(() => runsTask(node));
    if (runsTask(node)) work.drains++;
    // An event may be lost, or come twice.
    autoScaling.onEvent = (event) => {
      for (let copies = dice.pick([0, 1, 1, 2]); copies > 0; copies--) queue.send(event);
    };
    void autoScaling.terminate(node.name, () => shutDown(node));
  }

  return {
    work,
    actors: [
      { role: 'scale-in', pause: 40, act: scaleIn },
      { role: 'node schedule', pause: 12, act: () => functions.drainer.run({}) },
    ],
    onClusterCall({ path }) {
      const [, id = '', call] = /^\/v1\/node\/([\w-]+)\/(\w+)/.exec(path) ?? [];
      if (call === 'allocations' && without.includes('task-wait')) return { status: 200, body: [] };
      if (call !== 'purge') return undefined;
      work.purges++;
      if (!terminated.has(id)) purgedAlive.add(id);
      return without.includes('purge') ? { status: 200, body: {} } : undefined;
    },
    onAwsCall: ({ action }) =>
      without.includes('instance-check') && action.endsWith(':DescribeAutoScalingInstances')
        ? { AutoScalingInstances: [] }
        : undefined,
    async settle() {
      await until(async () => {
        await functions.drainer.run({});
        await sleep(SECOND);
        return countWaiting() === 0 && (await listNodes()).every(({ Status }) => Status !== 'ready');
      });
      await functions.drainer.run({});
    },
    countHarm: async () => ({
      hooksEndedEarly,
      hooksLeftWaiting: countWaiting(),
      livingNodesPurged: purgedAlive.size,
      nodesNotPurged: (await listNodes()).filter(({ ID }) => terminated.has(ID)).length,
    }),
  };
}
