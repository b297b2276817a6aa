import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { startProxy } from '../../test/support/proxy.ts';
import { acl } from './acl.ts';
import { runActors } from './actors.ts';
import { deliveries } from './deliveries.ts';
import { deploy, type Proxies } from './deployment.ts';
import { Dice } from './dice.ts';
import { drains, QUICK_TO_NOTICE } from './drains.ts';
import { Faults } from './faults.ts';
import { foreignObjects } from './foreign-objects.ts';
import type { Counts, Part, Safeguard, Stage } from './part.ts';
import { teams } from './teams.ts';
import { tokens } from './tokens.ts';
import { until } from './until.ts';
import { variables } from './variables.ts';
import { VOLUME_NODES, volumes } from './volumes.ts';

/** They settle in this order. Tokens go early, since the last sweeps may revoke a credential that is in use. */
const PARTS = [teams, tokens, deliveries, acl, variables, volumes, drains, foreignObjects];

export interface SoakOptions {
  readonly seed: number;
  /** Of both clusters together. */
  readonly rotations: number;
  /** It stops here even if it has not done that many. */
  readonly timeLimit: number;
  readonly without?: readonly Safeguard[];
  readonly onProgress?: (message: string) => void;
}

export type SoakReport = Record<'work' | 'faults' | 'harm', Counts>;

const merge = (counts: readonly Counts[]): Counts => Object.fromEntries(counts.flatMap(Object.entries));

/** Each call goes past the parts, and then past the faults. */
function intercept({ aws }: Stage, proxies: Proxies, parts: readonly Part[], faults: Faults): void {
  proxies.aws.onCall = () => faults.onTheWire();
  proxies.nomad.onCall = proxies.consul.onCall = async (call) => {
    const verdicts = await Promise.all(parts.map(async (part) => part.onClusterCall?.(call)));
    return verdicts.find(Boolean) ?? faults.onTheWire();
  };
  aws.intercept = (call) =>
    parts.map((part) => part.onAwsCall?.(call)).find(Boolean) ?? faults.inAws(aws, call);
}

async function perform(stage: Stage, proxies: Proxies, options: SoakOptions): Promise<SoakReport> {
  const parts = await Promise.all(PARTS.map(async (start) => start(stage)));
  const work = (): Counts => merge(parts.map((part) => part.work));
  const storm = new AbortController();
  const faults = new Faults(new Dice(options.seed, 'faults'), storm.signal);
  intercept(stage, proxies, parts, faults);

  const actors = [...parts.flatMap((part) => part.actors), ...faults.killers(stage)];
  const countRotations = (): number => work().rotations ?? 0;
  const isOver = (): boolean => storm.signal.aborted || countRotations() >= options.rotations;
  options.onProgress?.('Rotating, under every fault...');
  const steps = [
    runActors(actors, { seed: options.seed, countRotations, end: storm.signal }),
    until(isOver, options.timeLimit),
  ];
  // An actor's error ends the storm too.
  await Promise.all(steps.map((step) => step.finally(() => storm.abort())));

  options.onProgress?.('Settling...');
  for (const part of parts) await part.settle?.();
  const harm = merge(await Promise.all(parts.map(async (part) => part.countHarm())));
  return { work: work(), faults: faults.counts, harm };
}

/** Runs every function at once against real Nomad and Consul agents, while everything around them fails. */
export async function soak(options: SoakOptions): Promise<SoakReport> {
  const [nomad, consul, aws] = await Promise.all([
    startNomad({ servers: 3, clients: VOLUME_NODES, config: QUICK_TO_NOTICE }),
    startConsul(),
    // A soak rotates each secret far more often than a schedule would.
    startAws({ conditions: { versionQuota: Infinity } }),
  ]);
  const balancer = new Dice(options.seed, 'balancer');
  const proxies = {
    nomad: await startProxy(() => balancer.pick(nomad.servers).address),
    consul: await startProxy(consul.address),
    aws: await startProxy(aws.endpoint),
  };
  try {
    const stage = await deploy({ nomad, consul, aws, without: options.without ?? [] }, proxies);
    return await perform(stage, proxies, options);
  } finally {
    await aws.stop();
    await Promise.all([nomad, consul, ...Object.values(proxies)].map(({ stop }) => stop()));
  }
}
