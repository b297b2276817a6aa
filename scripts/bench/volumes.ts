import { randomUUID } from 'node:crypto';
import { MINUTE } from '../../lib/core/clock.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { Run } from '../../lib/run/run.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { race, type Cost, type Row } from './measure.ts';

/** A node reports a new volume after 5 to 10 s, at random, so one round says little. */
const ROUNDS = 5;

const log = { info: (): void => undefined, warn: (): void => undefined };

async function timeVolumes(nomad: Nomad, count: number): Promise<Cost> {
  const prefix = randomUUID();
  const volumes = Object.fromEntries(
    Array.from({ length: count }, (_, index) => [
      `${prefix}-${index}`,
      { pluginId: 'mkdir', nodeId: nomad.clients[index % nomad.clients.length]?.nodeId },
    ]),
  );
  const cluster = { type: 'nomad', address: nomad.address, credential: nomad.token, volumes };
  const { manifest } = loadManifest({ name: 'bench', clusters: { apps: cluster } });
  const run = new Run({ manifest, log, timeLimit: 2 * MINUTE });
  const start = performance.now();
  const { steps, failures } = await planVolumes(run, {})
    .then((plan) => applyPlan(run, plan))
    .finally(() => run.close());
  if (steps.length !== count || failures.length > 0)
    throw new Error(`Not every volume became ready: ${JSON.stringify(failures)}`);
  return { ms: performance.now() - start };
}

export async function benchVolumes(): Promise<Row[]> {
  const nomad = await startNomad({ clients: 3 });
  return race(ROUNDS, {
    '1 volume': () => timeVolumes(nomad, 1),
    '50 volumes': () => timeVolumes(nomad, 50),
  }).finally(nomad.stop);
}
