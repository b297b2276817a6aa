import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { VARIABLES } from '../../lib/manifest/environment.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { race, timeCalls, timeProgram, type Contender, type Row } from './measure.ts';
import { keptAlive, type Server } from './peers.ts';
import { CLI, type Subject } from './steward.ts';

const MIB = 2 ** 20;
const BUCKET = 'bench';
/** About 100 MB of state, in values that each product takes. */
const [VALUES, VALUE_BYTES] = [1700, 60_000];

/** The least that any uploader does: one signed PUT of the file, with no SDK and no checksum. */
const curlTo = ({ endpoint }: Aws, file: string): string[] => [
  ...'curl --fail --silent --aws-sigv4 aws:amz:us-east-1:s3 --user bench:bench'.split(' '),
  ...`--header x-amz-content-sha256:UNSIGNED-PAYLOAD --upload-file ${file}`.split(' '),
  `${endpoint}/${BUCKET}/plain`,
];

/** The built CLI's `snapshot save`, into a bucket that is emptied each time. */
function savesOf(aws: Aws, type: Subject['type'], { address, token }: Server): Contender {
  const folder = scratchFolder('bench').path;
  const cluster = { type, address, credential: token, snapshots: { bucket: BUCKET } };
  writeFileSync(join(folder, 'steward.yaml'), JSON.stringify({ name: 'bench', clusters: { c: cluster } }));
  return () => {
    aws.s3.createBucket(BUCKET);
    aws.calls.length = 0;
    return timeProgram([...CLI, 'snapshot', 'save', 'c'], folder, aws.env);
  };
}

async function fill(type: Subject['type'], server: Server): Promise<void> {
  const api = keptAlive(server);
  for (let key = 0; key < VALUES; key++) {
    const value = randomBytes(VALUE_BYTES / 2).toString('hex');
    await api('PUT', `/v1/${type === 'nomad' ? 'var' : 'kv'}/bench/${key}`, { Items: { value } });
  }
}

export async function benchSnapshot(type: Subject['type']): Promise<Row[]> {
  const [agent, aws] = await Promise.all([type === 'nomad' ? startNomad() : startConsul(), startAws()]);
  await fill(type, agent);
  const folder = scratchFolder('bench').path;
  const own = [await findProgram(type), ...(type === 'nomad' ? ['operator'] : []), 'snapshot', 'save'];
  const env = { [VARIABLES[type].address]: agent.address, [VARIABLES[type].token]: agent.token };
  let round = 0;
  return race(5, {
    [`${type} snapshot save, curl`]: () =>
      timeCalls(async () => {
        const file = `${round++}.snap`;
        aws.s3.createBucket(BUCKET);
        await timeProgram([...own, file], folder, env);
        await timeProgram(curlTo(aws, file), folder);
      }),
    [`steward, ${type}`]: savesOf(aws, type, agent),
  }).finally(() => Promise.all([agent.stop(), aws.stop()]));
}

/** Writes a whole snapshot that compression does not shrink. */
async function writeModelled(tar: ReturnType<typeof pack>, mebibytes: number): Promise<void> {
  const [meta, block] = ['{"Index":1}', randomBytes(MIB)];
  tar.entry({ name: 'meta.json' }, meta);
  const state = tar.entry({ name: 'state.bin', size: mebibytes * MIB });
  const hash = createHash('sha256');
  for (let written = 0; written < mebibytes; written++) {
    hash.update(block);
    if (!state.write(block)) await new Promise<void>((resolve) => state.once('drain', resolve));
  }
  await new Promise<void>((resolve) => state.once('close', resolve).end(undefined));
  const sumOfMeta = createHash('sha256').update(meta).digest('hex');
  tar.entry({ name: 'SHA256SUMS' }, `${sumOfMeta}  meta.json\n${hash.digest('hex')}  state.bin\n`);
  tar.finalize();
}

export async function benchLargeSnapshot(): Promise<Row[]> {
  const [consul, aws] = await Promise.all([startConsul(), startAws()]);
  const self = JSON.stringify(await keptAlive(consul)('GET', '/v1/acl/token/self'));
  const server = createServer(({ url }, response) => {
    if (url !== '/v1/snapshot') return void response.end(self);
    const tar = pack();
    void writeModelled(tar, 1024);
    return void pipeline(tar, createGzip({ level: 0, chunkSize: MIB }), response);
  });
  const modelled = { address: await listenOnLoopback(server), token: consul.token };
  return race(1, { 'steward, 1 GiB': savesOf(aws, 'consul', modelled) }).finally(() =>
    Promise.all([consul.stop(), aws.stop(), once(server.close(), 'close')]),
  );
}
