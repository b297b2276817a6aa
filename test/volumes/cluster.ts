import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, vi } from 'vitest';
import { VOLUME_QUEUE } from '../../events/volume-events.ts';
import { MINUTE } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { applyPlan } from '../../lib/reconcile/apply.ts';
import { preview, reportOf } from '../../lib/reconcile/result.ts';
import { Run } from '../../lib/run/run.ts';
import { leftVolumes } from '../../lib/volumes/left.ts';
import { planVolumes } from '../../lib/volumes/plan.ts';
import type { ClientOptions } from '../../sandbox/agents/nomad-config.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { startProxy } from '../support/proxy.ts';
import { paste } from '../support/shell.ts';
import { hastyClock } from '../support/steward.ts';

/** One cluster for a file's tests, which run side by side under names of their own. */
export let nomad: Nomad;
export let aws: Aws;
let folder: string;
const cleanups: (() => unknown)[] = [];

// Thirty runs at once would use up the 100 connections that Nomad allows one address.
const config = 'limits { http_max_conns_per_client = 0 }';

/** The clients join in the order given. */
export function useCluster(clients: ClientOptions[]) {
  vi.setConfig({ maxConcurrency: 30 });
  beforeAll(async () => {
    const scratch = scratchFolder('volumes');
    folder = scratch.path;
    [nomad, aws] = await Promise.all([startNomad({ config }), startAws()]);
    cleanups.push(scratch.remove, nomad.stop, aws.stop);
    aws.secrets.createSecret({ Name: 'management', SecretString: nomad.token });
    for (const client of clients) await nomad.addClient(client);
  });
  afterAll(async () => {
    for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
  });
}

export const api = (method: string, path: string, body?: unknown): Promise<any> =>
  nomad.api(method, path, body);
export const until = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 90_000, interval: 250 });
export const pathFor = (name: string) => join(folder, name);

export function directory(name: string) {
  mkdirSync(pathFor(name), { recursive: true });
  return pathFor(name);
}

/** Each sleep seems to last twenty seconds. */
export function leapingClock() {
  const clock = hastyClock();
  return { ...clock, sleep: (_ms, signal) => clock.sleep(20_000, signal) };
}

export async function watch() {
  const proxy = await startProxy(nomad.address);
  cleanups.push(proxy.stop);
  return Object.assign(proxy, { writes: () => proxy.calls.filter(({ method }) => method !== 'GET') });
}

export const manifestWith = (keys: object, name = 'prod') => ({
  name,
  clusters: {
    apps: {
      type: 'nomad',
      address: nomad.address,
      credential: { secret: 'management' },
      instanceIdAttribute: '${meta.instance}',
      ...keys,
    },
  },
});

export function runOver(keys: object, options: object = {}, name?: string) {
  const logs: string[] = [];
  const run = new Run({
    manifest: loadManifest(manifestWith(keys, name)).manifest,
    log: { info: (line) => logs.push(line), warn: (line) => logs.push(line) },
    timeLimit: 2 * MINUTE,
    aws: { endpoint: aws.endpoint },
    ...options,
  });
  cleanups.push(() => run.close());
  return Object.assign(run, { logs });
}

export const plan = async (keys: object) => reportOf(preview(await planVolumes(runOver(keys), {})));

export async function apply(keys: object, options: object = {}, name?: string) {
  const run = runOver(keys, options, name);
  const report = reportOf(await applyPlan(run, await planVolumes(run, { prune: true })));
  await run.close();
  return { ...report, events: run.events };
}

/** What the plan of a manifest of this name says of each volume that it made and no longer declares. */
export async function leftBy(name: string, keys: object) {
  const run = runOver(keys, {}, name);
  const cluster: any = run.manifest.clusters[0];
  const changes = await leftVolumes(await run.connect(cluster), name, cluster);
  return Object.fromEntries(changes.map((change) => [change.name, change.left!]));
}

export function pasteBeside(manifest: object, command: string) {
  const cwd = directory(randomUUID());
  writeFileSync(join(cwd, 'steward.yaml'), JSON.stringify(manifest));
  return paste(command, { ...aws.env, NOMAD_ADDR: nomad.address }, cwd);
}

/** Runs the command that the plan gives for a volume that is left. */
export function followAdvice(left: string) {
  const [, command, id] = /`(steward .*) ID` for (\S+)\.$/.exec(left)!;
  return pasteBeside(manifestWith({}), `${command} ${id}`);
}

/** In full, as Nomad has them. */
export async function volumesNamed(name: string): Promise<any[]> {
  const stubs = (await api('GET', '/v1/volumes?type=host&namespace=*')).filter(({ Name }) => Name === name);
  return Promise.all(
    stubs.map(({ ID, Namespace }) => api('GET', `/v1/volume/host/${ID}?namespace=${Namespace}`)),
  );
}

/** The names of the nodes on which a volume is ready, and `pending` or the like for the others. */
export async function placesOf(name: string) {
  const nodeName = (id: string) => nomad.clients.find(({ nodeId }) => nodeId === id)!.name;
  const volumes = await volumesNamed(name);
  return volumes
    .map(({ NodeID, State }): string => (State === 'ready' ? nodeName(NodeID) : State))
    .toSorted();
}

export async function fileIn(name: string) {
  const file = join((await volumesNamed(name))[0].HostPath, 'data');
  writeFileSync(file, 'precious');
  return file;
}

export const createByHand = async (Volume: object) =>
  (await api('PUT', '/v1/volume/host/create', { Volume: { PluginID: 'mkdir', ...Volume } })).Volume;

export async function tokenWith(rules: string): Promise<string> {
  const Name = randomUUID();
  await api('POST', `/v1/acl/policy/${Name}`, { Name, Rules: rules });
  return (await api('POST', '/v1/acl/token', { Type: 'client', Policies: [Name] })).SecretID;
}

/** Runs a job that claims a volume, and returns a function that stops it. */
export async function claim(Source: string, settings: object = {}) {
  const ID = randomUUID();
  const task = {
    Name: 'sleep',
    Driver: 'raw_exec',
    Config: { command: 'sleep', args: ['600'] },
    Resources: { CPU: 10, MemoryMB: 16 },
  };
  const group = {
    Name: 'g',
    Tasks: [task],
    Volumes: { v: { Name: 'v', Type: 'host', Source, ...settings } },
  };
  const reaches = (status: string) =>
    until(async () => {
      const [allocation] = await api('GET', `/v1/job/${ID}/allocations`);
      if (allocation?.ClientStatus !== status) throw new Error(`The job on ${Source} is not ${status}.`);
    });
  await api('PUT', '/v1/jobs', { Job: { ID, TaskGroups: [group] } });
  await reaches('running');
  return Object.assign(() => api('DELETE', `/v1/job/${ID}`).then(() => reaches('complete')), { job: ID });
}

const autoScaling = (type: string) => (EC2InstanceId: string) => ({
  source: 'aws.autoscaling',
  'detail-type': `EC2 Instance ${type} Successful`,
  detail: { EC2InstanceId },
});
export const launch = autoScaling('Launch');
export const terminate = autoScaling('Terminate');

export const purged = (steward: string) => ({
  source: 'nomad-steward',
  'detail-type': 'Node Purged',
  detail: { steward, cluster: 'apps' },
});

/** A token with the least that volumes need, and with `rule` in its `namespace` block. */
export const volumeCredential = (rule = '') =>
  tokenWith(`namespace "*" {\ncapabilities = ["host-volume-write"]\n${rule}\n}\nnode { policy = "read" }`);

/** The policy of the manual, for a manifest of this name. */
export const documentedCredential = (steward: string) =>
  tokenWith(readFileSync(packagePath('examples/policies/volumes.hcl'), 'utf8').replaceAll('prod', steward));

/** The bundled function, for a manifest of this name. */
export function deploy(steward: string, keys: object) {
  const provisioner = deployFunction(aws, manifestWith(keys, steward), 'provision-volumes');
  const event = (type: string) => (detail: object, time?: string) => ({
    source: 'test',
    'detail-type': type,
    time,
    detail: { steward, cluster: 'apps', ...detail },
  });
  return {
    logs: provisioner.logs,
    /** The function behind a queue, as the construct sets it up. */
    addQueue: () =>
      aws.addQueue(steward, provisioner, {
        ...VOLUME_QUEUE,
        reportBatchItemFailures: true,
        maxConcurrency: 2,
      }),
    invoke: (payload: unknown): Promise<any> => provisioner.invoke(payload),
    request: event('Volume Requested'),
    release: event('Volume Released'),
    /** Delivers a batch, `age` ms after it was sent. Gives the indexes of the messages that stay in the queue. */
    async deliver(events: unknown[], age = 0): Promise<number[]> {
      const Records = events.map((body, index) => ({
        messageId: String(index),
        body: typeof body === 'string' ? body : JSON.stringify(body),
        attributes: { SentTimestamp: String(Date.now() - age) },
      }));
      const reply: any = await provisioner.invoke({ Records });
      return reply.batchItemFailures.map(({ itemIdentifier }) => Number(itemIdentifier));
    },
    published: (type: string): any[] =>
      aws.events
        .filter(({ DetailType, Detail }) => DetailType === `Volume ${type}` && Detail.steward === steward)
        .map(({ Detail }) => Detail),
  };
}
