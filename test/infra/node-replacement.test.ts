import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validations } from 'aws-cdk-lib/core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { HOUR } from '../../lib/core/clock.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { AwsFault, startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { PATIENT_CLIENT, QUICK_TO_NOTICE, runStubbornJob, until } from '../nodes/jobs.ts';
import { startProxy, type Proxy } from '../support/proxy.ts';
import { findTool } from '../support/tools.ts';
import { SandboxStack } from './cloudformation.ts';
import { wireEvents } from './event-wiring.ts';
import { permits } from './iam.ts';
import { manifestWith, newApp, RECOMMENDED_FLAGS, synthesize } from './synthesize.ts';

const GROUP = 'nomad-clients';
const CONTINUED = { result: 'CONTINUE', by: 'call' };
const SLOW = { timeout: 300_000 };

let nomad: Nomad, aws: Aws, proxy: Proxy, stack: SandboxStack, wiring: ReturnType<typeof wireEvents>;
/** By pool. They are there before the deployment, so that no volume fails for want of a node. */
const firstNodes: Record<string, any> = {};
/** The status that each node had when Steward purged it. */
const statusAtPurge = new Map<string, string>();
/** Whether a call is to fail, by a name that is the same for every node. */
let shouldFail: ((call: string) => boolean) | undefined;

const api = (method: string, path: string, body?: unknown): Promise<any> => nomad.api(method, path, body);
const handler = (kind: string) => stack.functions.get(`steward-prod-${kind}`)!;
const published = (type: string): any[] =>
  aws.events.filter(({ DetailType }) => DetailType === type).map(({ Detail }) => Detail);
const waitOf = ({ instanceId }) =>
  aws.autoScaling.actions.find((action) => action.instanceId === instanceId)!;
const volumesOn = async ({ nodeId }) =>
  (await api('GET', `/v1/volumes?type=host&node_id=${nodeId}`)).map(({ Name }) => Name);
const metric = (kind: string, name: string) =>
  handler(kind)
    .logs.filter((line) => line.includes('"_aws"'))
    .reduce((sum, line) => sum + (JSON.parse(line)[name] ?? 0), 0);

/** The group launches an instance, whose node joins a pool. */
async function launch(name: string, nodePool: string) {
  const instanceId = `i-${name}`;
  aws.autoScaling.launch(GROUP, instanceId);
  const client = await nomad.addClient({
    name,
    nodePool,
    meta: { instance: instanceId },
    config: PATIENT_CLIENT,
  });
  return { ...client, instanceId };
}

/** A job that holds the pool's volume, on whichever of its nodes has it. */
async function runOnVolume(pool: string, node, Sticky = false) {
  await until(async () => expect(await volumesOn(node)).toContain(pool));
  const Volumes = { data: { Name: 'data', Type: 'host', Source: pool, Sticky } };
  return runStubbornJob(nomad, [node.nodeId], { NodePool: pool, Constraints: [], group: { Volumes } });
}

/** N1 and N2, for nodes that leave together. Their tasks ignore the signal until Steward has looked again. */
async function terminate(nodes, job) {
  const hadStopped: boolean[] = [];
  const terminating = nodes.map((node) =>
    aws.autoScaling.terminate(node.instanceId, () => {
      hadStopped.push(job.hasStopped(node.nodeId));
      return node.kill();
    }),
  );
  await Promise.all(
    nodes.map(async (node) => {
      await job.isSignalled(node.nodeId);
      const line = `node ${node.name} (${node.nodeId.slice(0, 8)}) still runs ${job.id}`;
      await until(() => expect(handler('drain-nodes').logs.some((one) => one.includes(line))).toBe(true));
      expect(waitOf(node).ending).toBeUndefined();
      job.letStop(node.nodeId);
    }),
  );
  await until(() => expect(nodes.map((node) => waitOf(node).ending)).toEqual(nodes.map(() => CONTINUED)));
  await Promise.all(terminating);
  expect(hadStopped).toEqual(nodes.map(() => true));

  await until(async () => {
    const known = (await api('GET', '/v1/nodes')).map(({ ID }) => ID);
    expect(nodes.filter(({ nodeId }) => known.includes(nodeId))).toEqual([]);
  });
  expect(nodes.map(({ nodeId }) => statusAtPurge.get(nodeId))).toEqual(nodes.map(() => 'down'));
}

async function createCredential(name: string) {
  const Rules = readFileSync(packagePath(`examples/policies/${name}.hcl`), 'utf8');
  await api('POST', `/v1/acl/policy/${name}`, { Name: name, Rules });
  const { SecretID } = await api('POST', '/v1/acl/token', { Type: 'client', Policies: [name] });
  aws.secrets.createSecret({ Name: name, SecretString: SecretID });
  return { secret: name };
}

beforeAll(async () => {
  let node;
  [nomad, aws, node] = await Promise.all([
    startNomad({ config: QUICK_TO_NOTICE }),
    startAws(),
    findTool('node24'),
  ]);
  proxy = await startProxy(nomad.address);
  proxy.onCall = async ({ method, path }) => {
    const route = path.split('?')[0]!.replaceAll(/[\da-f-]{36}/g, 'ID');
    if (shouldFail?.(`${method} ${route}`)) return { status: 500, body: 'a passing fault' };
    const [, purged] = /node\/(.*)\/purge/.exec(path) ?? [];
    const found = purged && (await api('GET', `/v1/node/${purged}`).catch(() => undefined));
    if (found) statusAtPurge.set(found.ID, found.Status);
    return 'pass';
  };
  stack = new SandboxStack(aws, node);
  const authorise = aws.intercept!;
  aws.intercept = (call) => {
    if (shouldFail?.(call.action)) throw new AwsFault('PassingFault');
    return authorise(call);
  };

  const inPool = (nodePool: string, keys = {}) => ({ pluginId: 'mkdir', nodePool, ...keys });
  aws.secrets.createSecret({ Name: 'prod/apps/credential', SecretString: nomad.token });
  const manifest = manifestWith({
    address: proxy.address,
    instanceIdAttribute: '${meta.instance}',
    nodes: {},
    nodeCredential: await createCredential('nodes'),
    volumeCredential: await createCredential('volumes'),
    forgetLostNodes: true,
    volumes: {
      database: inPool('database', { whenNodeLost: 'replace' }),
      ledger: inPool('ledger'),
      search: inPool('search', { whenNodeLost: 'replace' }),
      cache: inPool('cache', { count: 'all' }),
    },
  });
  await Promise.all(
    ['database', 'ledger', 'search'].map(
      async (pool) => (firstNodes[pool] = await launch(`${pool}-1`, pool)),
    ),
  );
  const props = { manifest, autoScalingGroupNames: [GROUP], spotInterruptions: true };
  const extend = (steward) =>
    Validations.of(steward).acknowledge({ id: 'nomad-steward:plain-http', reason: 'It is on loopback.' });
  await stack.deploy(synthesize(props, { app: newApp(RECOMMENDED_FLAGS), extend }));
  wiring = wireEvents(aws, stack, 20);
});

afterAll(async () => {
  wiring?.stop();
  await aws?.stop();
  await Promise.all([proxy?.stop(), nomad?.stop()]);
});

describe.concurrent('Auto Scaling replaces a node', SLOW, () => {
  test('N1, N2: its job runs again on the new node, with no help', async () => {
    const old = firstNodes.database;
    const job = await runOnVolume('database', old, true);
    // As in an instance refresh, the new node is there before the old one leaves.
    const replacement = await launch('database-2', 'database');
    await terminate([old], job);

    await job.runsOn(replacement.nodeId);
    await until(() =>
      expect(published('Volume Ready')).toContainEqual(
        expect.objectContaining({
          nodeId: replacement.nodeId,
          replaces: expect.objectContaining({ nodeId: old.nodeId }),
        }),
      ),
    );
  });

  test("D1: by default, no volume is made and the alarm's metric moves", async () => {
    const old = firstNodes.ledger;
    const job = await runOnVolume('ledger', old);
    const replacement = await launch('ledger-2', 'ledger');
    expect(metric('provision-volumes', 'VolumeFailed')).toBe(0);
    await terminate([old], job);

    await until(() => {
      const failures = published('Volume Failed').map(({ volume, error }) => `${volume} ${error.code}`);
      expect(new Set(failures)).toEqual(new Set(['ledger held']));
      expect(metric('provision-volumes', 'VolumeFailed')).toBeGreaterThan(0);
    });
    expect(await volumesOn(replacement)).toEqual([]);
  });
});

describe('the same', SLOW, () => {
  test('with each call failing in turn, and events repeated and out of order', async () => {
    const old = firstNodes.search;
    const job = await runOnVolume('search', old, true);
    const failed = new Set<string>();
    const sent: object[] = [];
    shouldFail = (call) => failed.size < failed.add(call).size;
    aws.autoScaling.onEvent = (event) => {
      sent.unshift(event);
      for (const one of [event, ...sent]) wiring.send(one);
    };
    onTestFinished(() => {
      shouldFail = undefined;
      aws.autoScaling.onEvent = wiring.send;
    });

    // Word of the end comes first of all.
    const detail = { AutoScalingGroupName: GROUP, EC2InstanceId: old.instanceId };
    wiring.send({ source: 'aws.autoscaling', 'detail-type': 'EC2 Instance Terminate Successful', detail });
    await terminate([old], job);
    await job.runsOn((await launch('search-2', 'search')).nodeId);

    expect([...failed]).toEqual(
      expect.arrayContaining([
        'POST /v1/node/ID/drain',
        'GET /v1/node/ID/allocations',
        'autoscaling:CompleteLifecycleAction',
        'PUT /v1/node/ID/purge',
        'PUT /v1/volume/host/create',
        'events:PutEvents',
      ]),
    );
  });

  test('with ten nodes leaving at once', async () => {
    const nodes = await Promise.all(
      Array.from({ length: 10 }, (_, index) => launch(`cache-${index}`, 'cache')),
    );
    const Volumes = { data: { Name: 'data', Type: 'host', Source: 'cache' } };
    const nodeIds = nodes.map(({ nodeId }) => nodeId);
    await until(async () =>
      expect(await Promise.all(nodes.map(volumesOn))).toEqual(nodes.map(() => ['cache'])),
    );
    const job = await runStubbornJob(nomad, nodeIds, {
      Type: 'system',
      NodePool: 'cache',
      Constraints: [],
      group: { Volumes },
    });

    // One of them is a Spot Instance that EC2 takes back.
    const detail = { 'instance-id': nodes[0]!.instanceId, 'instance-action': 'terminate' };
    wiring.send({ source: 'aws.ec2', 'detail-type': 'EC2 Spot Instance Interruption Warning', detail });
    await job.isSignalled(nodeIds[0]!);
    await terminate(nodes, job);
    await job.runsOn((await launch('cache-new', 'cache')).nodeId);
    expect(published('Node Drain Failed')).toEqual([]);
  });
});

test('the schedule purges a node of which no event came, and the role has nothing that went unused', async () => {
  const node = await launch('unheard', 'default');
  aws.autoScaling.onEvent = undefined;
  onTestFinished(() => void (aws.autoScaling.onEvent = wiring.send));
  const terminating = aws.autoScaling.terminate(node.instanceId, node.kill);
  await until(async () => {
    await handler('drain-nodes').invoke({});
    expect(statusAtPurge.get(node.nodeId)).toBe('down');
  }, 2000);
  await terminating;

  const role = stack.ofType('AWS::IAM::Role').find(({ id }) => id.includes('DrainNodes'))!.id;
  const requests = stack.requests.filter((request) => request.role === role);
  const unused = stack.grantsOf(role).filter((grant) => !requests.some((request) => permits(grant, request)));
  // Lambda itself uses those for logs and the queue.
  expect(unused.filter(({ action }) => !/^(logs|sqs):/.test(action))).toEqual([]);
  expect(requests.filter(({ allowed }) => !allowed)).toEqual([]);
});

test('each example event runs by hand', async () => {
  const folder = packagePath('events/examples');
  const changes = {};
  for (const file of readdirSync(folder).filter((name) => name.startsWith('drain-nodes.'))) {
    const summary: any = await handler('drain-nodes').invoke(
      JSON.parse(readFileSync(join(folder, file), 'utf8')),
    );
    changes[file.split('.')[1]!] = summary.changes.map(({ action }) => action);
  }
  expect(changes).toEqual({
    'by-hand': [],
    'dry-run': [],
    'lifecycle-action': ['continue'],
    'spot-warning': [],
    terminate: [],
  });
  await expect(handler('drain-nodes').invoke({ dryrun: true })).rejects.toThrow(/Unrecognized key/);
});

test('N1: with Nomad down, the hook still ends, by Steward or without it', async () => {
  await nomad.servers[0]!.kill();
  const early = { instanceId: 'i-early' };
  const late = { instanceId: 'i-late' };
  for (const { instanceId } of [early, late]) aws.autoScaling.instances.set(instanceId, GROUP);

  // An event from an hour ago stands for the last of its deliveries.
  aws.autoScaling.onEvent = (event) =>
    wiring.send({ ...event, time: new Date(Date.now() - HOUR).toISOString() });
  await aws.autoScaling.terminate(early.instanceId);
  expect(waitOf(early).ending).toEqual(CONTINUED);
  await until(() => expect(metric('drain-nodes', 'NodeDrainFailed')).toBe(1));

  await handler('drain-nodes').stop();
  const terminating = aws.autoScaling.terminate(late.instanceId);
  aws.autoScaling.passTime(17 * 60);
  await terminating;
  expect(waitOf(late).ending).toEqual({ result: 'CONTINUE', by: 'timeout' });
});
