import * as z from 'zod';
import { NAME } from './clusters.ts';
import type { Dice } from './dice.ts';
import type { Part, Stage } from './part.ts';
import { until } from './until.ts';

/** The nodes that stay. Those that leave are in another pool. */
export const VOLUME_NODES = 3;
const COUNTS = { single: 1, pair: 2, everywhere: VOLUME_NODES };
const TENANTS = Array.from({ length: 30 }, (_, index) => `x${index}`);
const TERMINATED = { 'detail-type': 'EC2 Instance Terminate Successful', detail: { EC2InstanceId: 'i-0' } };

const common = { pluginId: 'mkdir', nodePool: 'default' };
export const VOLUMES = {
  single: common,
  pair: { ...common, count: 2 },
  everywhere: { ...common, count: 'all' },
  tenant: { ...common, onDemand: true },
};

const request = (id: string): object => ({
  'detail-type': 'Volume Requested',
  detail: { steward: NAME, cluster: 'nomad', volume: 'tenant', id },
});

const listedNodes = z.array(z.object({ NodePool: z.string(), Status: z.string() }));
const listedVolumes = z.array(z.object({ Name: z.string() }));

/** V1: events of every kind, repeated and at the same time. */
export function volumes({ nomad: { api }, functions: { provisioner } }: Stage): Part {
  const work = { volumeEvents: 0 };
  const requested = new Set<string>();

  function sendEvent(dice: Dice): Promise<unknown> {
    work.volumeEvents++;
    if (dice.chance(0.5)) return provisioner.run(dice.pick([{}, TERMINATED]));
    const id = dice.pick(TENANTS);
    requested.add(id);
    return provisioner.run(request(id));
  }

  const areNodesReady = async (): Promise<boolean> =>
    listedNodes
      .parse(await api('GET', '/v1/nodes'))
      .every(({ NodePool, Status }) => NodePool !== common.nodePool || Status === 'ready');

  return {
    work,
    actors: [{ role: 'volume events', copies: 3, pause: 12, act: sendEvent }],
    async settle() {
      await until(areNodesReady);
      await Promise.all([{}, ...[...requested].map(request)].map((event) => provisioner.run(event)));
    },
    async countHarm() {
      const found = listedVolumes.parse(await api('GET', '/v1/volumes?type=host'));
      const tenants = [...requested].map((id) => [`tenant-${id}`, 1] as const);
      const lacking = new Map([...Object.entries(COUNTS), ['by-hand', 1], ...tenants]);
      for (const { Name } of found) lacking.set(Name, (lacking.get(Name) ?? 0) - 1);
      const total = (sign: number): number =>
        [...lacking.values()].reduce((sum, count) => sum + Math.max(0, sign * count), 0);
      return { duplicateVolumes: total(-1), missingVolumes: total(1) };
    },
  };
}
