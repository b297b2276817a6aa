import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { AUTO_SCALING } from '../../events/auto-scaling.ts';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { MINUTE, SECOND } from '../../lib/core/clock.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { until } from '../../sandbox/processes/until.ts';
import { median, timeProgram, type Row } from './measure.ts';

/** Every instance is launched at the start. These join one by one, out of step with the queue's pause. */
const JOINERS = 9;
const APART = 37 * SECOND;
/** These never join, and keep the function busy. */
const STRANGERS = 20;

async function timeUntilReady(aws: Aws, key: 'nodeId' | 'id', value: string): Promise<number> {
  const start = performance.now();
  const ready = await until(5 * MINUTE, async () =>
    aws.events.some(({ DetailType, Detail }) => DetailType === 'Volume Ready' && Detail[key] === value),
  );
  if (!ready) throw new Error(`No volume became ready for ${value}.`);
  return performance.now() - start;
}

async function timeNomadCli({ address, token }: Nomad, name: string): Promise<number> {
  const file = join(scratchFolder('bench').path, 'volume.json');
  writeFileSync(file, JSON.stringify({ type: 'host', name, plugin_id: 'mkdir', node_pool: 'by-hand' }));
  const command = [await findProgram('nomad'), 'volume', 'create', file];
  return (await timeProgram(command, '.', { NOMAD_ADDR: address, NOMAD_TOKEN: token })).ms;
}

async function measure(nomad: Nomad, aws: Aws): Promise<Row[]> {
  // A node reports its volumes in batches, so each contender has nodes of its own.
  for (const nodePool of ['by-hand', 'tenants']) await nomad.addClient({ nodePool });
  const volumes = {
    data: { pluginId: 'mkdir', nodePool: 'default', count: 'all' },
    tenant: { pluginId: 'mkdir', nodePool: 'tenants', onDemand: true },
  };
  const { address, token: credential } = nomad;
  const apps = { type: 'nomad', address, credential, instanceIdAttribute: '${meta.instance}', volumes };
  const provisioner = deployFunction(aws, { name: 'bench', clusters: { apps } }, 'provision-volumes');
  const queue = aws.addQueue('volumes', provisioner, {
    ...VOLUME_QUEUE,
    reportBatchItemFailures: true,
    maxConcurrency: 2,
  });
  for (let index = 0; index < JOINERS + STRANGERS; index++)
    queue.send({ 'detail-type': AUTO_SCALING.launched, detail: { EC2InstanceId: `i-${index}` } });

  async function round(index: number): Promise<number[]> {
    await setTimeout(index * APART);
    const { nodeId } = await nomad.addClient({ meta: { instance: `i-${index}` } });
    const id = String(index);
    queue.send({
      'detail-type': 'Volume Requested',
      detail: { steward: 'bench', cluster: 'apps', volume: 'tenant', id },
    });
    return Promise.all([
      timeNomadCli(nomad, `by-hand-${id}`),
      timeUntilReady(aws, 'nodeId', nodeId),
      timeUntilReady(aws, 'id', id),
    ]);
  }
  const rounds = await Promise.all(Array.from({ length: JOINERS }, (_, index) => round(index)));

  const timesOf = (contender: number): number[] => rounds.map((times) => times[contender] ?? NaN);
  const ratio = (ms: number): string => (ms / median(timesOf(0))).toFixed(2);
  return ['nomad volume create', "Steward, from a node's joining", 'Steward, from a request'].map(
    (name, contender) => {
      const times = timesOf(contender);
      const range = `${ratio(Math.min(...times))}-${ratio(Math.max(...times))}`;
      return [name, `${median(times).toFixed(0)} ms`, `${ratio(median(times))} (${range})`, '-'];
    },
  );
}

export async function benchJoining(): Promise<Row[]> {
  const [nomad, aws] = await Promise.all([startNomad(), startAws()]);
  return measure(nomad, aws).finally(() => Promise.all([nomad.stop(), aws.stop()]));
}
