import { execFile } from 'node:child_process';
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { SECOND } from '../lib/core/clock.ts';
import type { Failure } from '../lib/core/failure.ts';
import { VARIABLES } from '../lib/manifest/environment.ts';
import { loadManifest, type LoadedManifest } from '../lib/manifest/loader/load.ts';
import type { BusEvent } from './aws/event-bus.ts';
import { AwsFault, startAws, type Aws, type LambdaFunction } from './aws/stand-in.ts';
import { startCluster, type SandboxCluster } from './clusters.ts';
import { AUTO_SCALING_GROUP, deployFunctions } from './functions.ts';
import { writeLauncher } from './launcher.ts';
import { copyManifest } from './manifest-copy.ts';
import { createNamedSecrets } from './named-secrets.ts';
import { orStop } from './processes/daemon.ts';
import type { Environment } from './processes/environment.ts';
import { findProgram } from './processes/programs.ts';
import { scratchFolder } from './processes/scratch-folder.ts';

/** A user's manifest, deployed on the stand-in and the sandbox's agents. */
export interface Account {
  /** The path of a script that runs its arguments there. */
  readonly run: string;
  readonly variables: Environment;
  /** The path of the manifest's copy. */
  readonly manifest: string;
  /** The folder of the functions' logs. */
  readonly logs: string;
  readonly functions: readonly string[];
  readonly instances: readonly string[];
  readonly madeUpSecrets: readonly string[];
  readonly failures: readonly Failure[];
}

interface Observer {
  readonly onProgress: (message: string) => void;
  readonly onEvent: (event: BusEvent) => void;
}

/** Puts the nodes in a group, whose instances a user may terminate. */
function launchInstances(aws: Aws, clusters: readonly SandboxCluster[]): string[] {
  const nodes = new Map(clusters.flatMap((cluster) => [...cluster.nodes]));
  const instanceIds = [...nodes.keys()];
  for (const id of instanceIds) aws.autoScaling.launch(AUTO_SCALING_GROUP, id);
  setInterval(() => aws.autoScaling.passTime(1), SECOND).unref();
  aws.intercept = ({ action, input }) => {
    if (action !== 'autoscaling:TerminateInstanceInAutoScalingGroup') return undefined;
    const id = String(input.InstanceId);
    const node = nodes.get(id);
    if (!node) throw new AwsFault('ValidationError', `Instance Id not found: ${id}`);
    nodes.delete(id);
    void aws.autoScaling.terminate(id, node.kill);
    return {};
  };
  return instanceIds;
}

function keepLogs(folder: string, functions: ReadonlyMap<string, LambdaFunction>): void {
  function flush(): void {
    for (const [name, { logs }] of functions) {
      const lines = logs.splice(0).map((line) => `${line}\n`);
      appendFileSync(join(folder, `${name}.log`), lines.join(''));
    }
  }
  mkdirSync(folder);
  flush();
  setInterval(flush, SECOND).unref();
}

/** Each product's variables are for its first cluster. */
const variablesOf = (clusters: readonly SandboxCluster[]): Environment =>
  Object.fromEntries(
    clusters.toReversed().flatMap(({ declared: { type }, address, token }) => [
      [VARIABLES[type].address, address],
      [VARIABLES[type].token, token],
    ]),
  );

/** As a user does before the first deployment. */
async function initialise(run: string, { declared: { name, type }, token }: SandboxCluster): Promise<void> {
  // The script exports the first cluster's token. An argument would show this one to the machine's other users.
  const script = `${VARIABLES[type].token}=$CLUSTER_TOKEN steward init "$0"`;
  await promisify(execFile)(run, ['sh', '-c', script, name], {
    env: { ...process.env, CLUSTER_TOKEN: token },
  });
}

/** It lasts as long as this process. */
export async function startAccount(
  loaded: LoadedManifest,
  { onProgress, onEvent }: Observer,
): Promise<Account> {
  const programs: Record<string, string> = {};
  for (const { type } of loaded.manifest.clusters) programs[type] ??= await findProgram(type, onProgress);
  const folder = scratchFolder('sandbox').path;
  const manifest = join(folder, 'steward.yaml');
  const logs = join(folder, 'logs');
  const aws = await startAws();
  const clusters: SandboxCluster[] = [];
  async function stop(): Promise<void> {
    await Promise.all([aws, ...clusters].map((running) => running.stop()));
  }

  return orStop({ stop }, async () => {
    onProgress('Starting real agents on loopback...');
    for (const declared of loaded.manifest.clusters) clusters.push(await startCluster(declared));
    writeFileSync(manifest, stringify(copyManifest(loaded, clusters, join(folder, 'volumes'))));
    const variables = { ...variablesOf(clusters), ...aws.env };
    const run = writeLauncher(folder, { variables, manifest, programs });
    await Promise.all(clusters.map((cluster) => initialise(run, cluster)));
    const madeUpSecrets = createNamedSecrets(aws, loadManifest(manifest).manifest);
    const instances = launchInstances(aws, clusters);

    onProgress('Deploying...');
    const { deployed, failures } = await deployFunctions(aws, manifest, onEvent);
    keepLogs(logs, deployed);
    return {
      run,
      variables,
      manifest,
      logs,
      functions: [...deployed.keys()],
      instances,
      madeUpSecrets,
      failures,
    };
  });
}
