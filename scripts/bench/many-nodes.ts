import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import * as z from 'zod';
import { packagePath } from '../../lib/core/package-root.ts';
import { EVENT_BUS_VARIABLE, MANIFEST_FILE } from '../../lib/deployment/names.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { startProxy, type Proxy } from '../../test/support/proxy.ts';
import { timeProgram, type Row } from './measure.ts';

const SIZES = [1000, 2000];
const REQUESTS = 10;
const LATENCY = 90;
const NODE_READ = /^\/v1\/node\/([\w-]+)/;

/** The bundled handler in a process of its own, so that the memory is one invocation's. */
const INVOKE = `
  const context = { invokedFunctionArn: 'arn:aws:lambda:::function:bench', getRemainingTimeInMillis: () => 120000 };
  require(process.argv[1]).handler(JSON.parse(process.argv[2]), context);`;

const wireNode = z.looseObject({ CreateIndex: z.number() });

/** Shows the cluster's one node `size` times. The copies joined later, so every volume goes to the real one. */
async function startCrowd(nomad: Nomad, size: number): Promise<Proxy> {
  const proxy = await startProxy(nomad.address);
  const ids = Array.from({ length: size - 1 }, () => randomUUID());
  const whole = wireNode.parse(await nomad.api('GET', `/v1/node/${nomad.clients[0]?.nodeId}`));
  proxy.onCall = async ({ path }) => {
    await setTimeout(LATENCY);
    const [, ID] = NODE_READ.exec(path) ?? [];
    if (ID) return { status: 200, body: { ...whole, ID } };
    if (!path.startsWith('/v1/nodes')) return 'pass';
    const real = z.array(wireNode).parse(await nomad.api('GET', path));
    const copies = real.flatMap((node) =>
      ids.map((id, index) => ({ ...node, ID: id, CreateIndex: node.CreateIndex + index + 1 })),
    );
    return { status: 200, body: [...real, ...copies] };
  };
  return proxy;
}

async function measure(nomad: Nomad, aws: Aws, size: number): Promise<Row> {
  const proxy = await startCrowd(nomad, size);
  // No filter can compare versions, so this makes Steward read nodes.
  const constraints = [{ attribute: '${attr.nomad.version}', operator: 'version', value: '>= 1.10' }];
  const volume = `among-${size}`;
  const volumes = { [volume]: { pluginId: 'mkdir', onDemand: true, constraints } };
  const cluster = { type: 'nomad', address: proxy.address, credential: nomad.token, volumes };
  const folder = scratchFolder('bench').path;
  writeFileSync(join(folder, MANIFEST_FILE), JSON.stringify({ name: 'bench', clusters: { apps: cluster } }));

  const Records = Array.from({ length: REQUESTS }, (_, index) => ({
    messageId: String(index),
    body: JSON.stringify({
      'detail-type': 'Volume Requested',
      detail: { steward: 'bench', cluster: 'apps', volume, id: String(index) },
    }),
    attributes: { SentTimestamp: Date.now() },
  }));
  const handler = packagePath('dist/functions/provision-volumes/index.cjs');
  const command = [process.execPath, '-e', INVOKE, handler, JSON.stringify({ Records })];
  const env = { ...aws.env, [EVENT_BUS_VARIABLE]: 'default' };
  const { ms, megabytes = NaN } = await timeProgram(command, folder, env).finally(proxy.stop);

  const ready = aws.events.filter(
    ({ DetailType, Detail }) => DetailType === 'Volume Ready' && Detail.volume === volume,
  );
  if (ready.length !== REQUESTS) throw new Error(`Only ${ready.length} volumes became ready.`);
  const reads = proxy.calls.filter(({ path }) => NODE_READ.test(path)).length;
  const lists = proxy.calls.filter(({ path }) => path.startsWith('/v1/nodes')).length;
  return [
    `${size} nodes: ${reads} read, ${lists} lists`,
    `${ms.toFixed(0)} ms`,
    '-',
    `${megabytes.toFixed(0)} MB`,
  ];
}

export async function benchManyNodes(): Promise<Row[]> {
  const [nomad, aws] = await Promise.all([startNomad({ clients: 1 }), startAws()]);
  try {
    const rows: Row[] = [];
    for (const size of SIZES) rows.push(await measure(nomad, aws, size));
    return rows;
  } finally {
    await Promise.all([nomad.stop(), aws.stop()]);
  }
}
