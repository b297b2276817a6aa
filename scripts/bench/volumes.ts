import { MINUTE } from '../../lib/clock.ts';
import { loadManifest } from '../../lib/manifest/load.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { Run } from '../../lib/run/run.ts';
import { startNomad, type Nomad } from '../../lib/sandbox/nomad.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';

/** A node reports a new volume after 5 to 10 s, at random, so one round says little. */
const ROUNDS = 3;

const log = { info: (): void => undefined, warn: (): void => undefined };

async function timeVolumes(nomad: Nomad, prefix: string, count: number): Promise<number> {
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
  const { changes, failures } = await planVolumes(run, {})
    .then((plan) => applyPlan(plan, log))
    .finally(() => run.close());
  if (changes.length !== count || failures.length > 0)
    throw new Error(`Not every volume became ready: ${JSON.stringify(failures)}`);
  return performance.now() - start;
}

async function medianTime(nomad: Nomad, count: number): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++)
    times.push(await timeVolumes(nomad, `${count}-${round}`, count));
  return times.toSorted((a, b) => a - b)[Math.floor(ROUNDS / 2)] ?? NaN;
}

/** Milliseconds from the start of a plan until its new volumes are ready, spread over three nodes. */
export async function benchVolumes(): Promise<{ one: number; fifty: number }> {
  const nomad = await startNomad({ clients: 3 });
  try {
    return { one: await medianTime(nomad, 1), fifty: await medianTime(nomad, 50) };
  } finally {
    await nomad.stop();
  }
}
