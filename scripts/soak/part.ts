import type { Consul } from '../../sandbox/agents/consul.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import type { Aws, AwsCall, LambdaFunction } from '../../sandbox/aws/stand-in.ts';
import type { ProxiedCall, Verdict } from '../../test/support/proxy.ts';
import type { Actor } from './actors.ts';

/** Each can be taken away from outside the product, to show that the soak notices. */
export const SAFEGUARDS = [
  'grace',
  'strays',
  'conditional-write',
  'delivery-check',
  'check-and-set',
  'task-wait',
  'instance-check',
  'purge',
] as const;
export type Safeguard = (typeof SAFEGUARDS)[number];

export type Counts = Readonly<Record<string, number>>;
export type Functions = Record<'rotator' | 'sweeper' | 'syncer' | 'provisioner' | 'drainer', LambdaFunction>;

/** A deployed Steward, and direct access to what it manages. */
export interface Stage {
  readonly nomad: Nomad;
  readonly consul: Consul;
  readonly aws: Aws;
  /** `redeploy` replaces it, and those of the functions that act on tokens and ACL objects. */
  readonly manifest: object;
  readonly functions: Functions;
  /** Deploys the manifest that has the teams of this deployment. */
  readonly redeploy: (deployment: number) => Promise<void>;
  readonly without: readonly Safeguard[];
}

/** One of Steward's jobs, as the soak exercises and judges it. */
export interface Part {
  readonly actors: readonly Actor[];
  /** What it has done so far. A zero means that something went untried. */
  readonly work: Counts;
  /** Sees each of Steward's calls to a cluster, and may answer in the cluster's place. */
  readonly onClusterCall?: (call: ProxiedCall) => Verdict | undefined | Promise<Verdict | undefined>;
  /** Likewise for AWS. */
  readonly onAwsCall?: (call: AwsCall) => object | undefined;
  /** Does what the queues and schedules would, once the faults have stopped. */
  readonly settle?: () => Promise<unknown>;
  /** Called once every part has settled. Each count must be zero. */
  readonly countHarm: () => Counts | Promise<Counts>;
}
