import { connect, createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listenOnLoopback } from '../../sandbox/processes/ports.ts';
import type { ProxiedCall, Verdict } from '../support/proxy.ts';
import { awsRefusal } from '../tokens/estate.ts';
import { TYPES } from '../tokens/products.ts';
import { isRestore, startCluster, startRestorable, type Cluster } from './restoring.ts';

type Estate = Awaited<ReturnType<typeof startRestorable>>;

const isWrite = ({ method, target, body }: ProxiedCall): boolean =>
  target ? !/\.(Get|Describe|List)/.test(target) : method !== 'GET' && !body.includes('GetCallerIdentity');

/** A call without its ids. The sixteen pages of the ledger are one call. */
const kindOf = ({ method, path, target }: ProxiedCall): string =>
  target ??
  `${method} ${path.replace(/\?.*/, '').replaceAll(/[\da-f-]{19,}|\.\d+\.json|(?<=_acl\/).$/g, '')}`;

function refusal({ target, headers }: ProxiedCall): Verdict {
  if (target) return awsRefusal();
  if (!headers.authorization) return { status: 500, body: 'broken' };
  return { status: 400, body: '<Error><Code>Refused</Code><Message>By the test.</Message></Error>' };
}

/** Names each call by its kind and the writes before it, so that reads which run side by side keep their names. */
function nameCalls(estate: Estate, decide: (name: string, call: ProxiedCall) => Verdict | Promise<Verdict>) {
  let writes = 0;
  estate.toCluster.onCall = estate.toAws.onCall = (call) =>
    decide(`${kindOf(call)} after ${isWrite(call) ? writes++ : writes} writes`, call);
}

async function prepare(cluster: Cluster) {
  const estate = await startRestorable(cluster);
  await estate.rotate();
  await cluster.write('key', 'saved');
  const { id } = await estate.save();
  const revoked = await estate.revoke('ci', 'credential');

  /** Runs a restore under a fault, and another if that does not finish. Tells whether the first one finished. */
  async function restoreTwice(label: string): Promise<boolean> {
    const first = await estate.restore({ id }).catch(() => undefined);
    estate.resetProxies();
    const hasArrived = (await cluster.read('key').catch(() => 'rebuilt')) === 'saved';
    if (hasArrived) await cluster.write('key', 'since');
    const isRecorded = estate.bucket.versions
      .find(({ Key }) => Key.endsWith('restore.json'))
      ?.parts?.join('');
    // A run whose last write lost its reply has finished without knowing it.
    if (!first?.finished && !(hasArrived && isRecorded?.includes('finished')))
      expect(await estate.restore({ id }), label).toMatchObject({
        failures: [],
        finished: true,
        sent: !hasArrived,
      });

    expect(await cluster.read('key'), label).toBe(hasArrived ? 'since' : 'saved');
    for (const secret of revoked) expect(await cluster.works(secret), label).toBe(false);
    expect(await cluster.works(estate.stored().secret_id), label).toBe(true);
    expect(await estate.live('credential'), label).toEqual([estate.stored('credential').accessor_id]);
    await cluster.write('key', 'later');
    return first?.finished ?? false;
  }
  await cluster.write('key', 'later');
  return { estate, restoreTwice };
}

/** Under `lose`, the call arrives, and it is the last that does. Gives the share of faults that stopped a run. */
async function failEachCall(cluster: Cluster, fault: 'fail' | 'lose', isRebuilt: boolean) {
  let { estate, restoreTwice } = await prepare(cluster);
  const names = new Set<string>();
  let isSent = false;
  if (isRebuilt) await cluster.rebuild();
  nameCalls(estate, (name, call) => {
    // What follows the snapshot is the same on rebuilt servers. A read whose reply is lost has only failed.
    if (isRebuilt ? !isSent && isWrite(call) : fault === 'fail' || isWrite(call)) names.add(name);
    isSent ||= isRestore(call);
    return 'pass';
  });
  expect(await restoreTwice('with no fault')).toBe(true);

  let stopped = 0;
  for (const [index, chosen] of [...names].entries()) {
    // Each restore adds versions to a secret, which takes only so many in a day.
    if (index % 30 === 29) ({ estate, restoreTwice } = await prepare(cluster));
    // This Consul picks its first token itself, and shows it only once.
    if (fault === 'lose' && cluster.type === 'consul' && chosen.includes('/acl/bootstrap')) continue;
    if (isRebuilt) await cluster.rebuild();
    let hasStruck = false;
    nameCalls(estate, (name, call) => {
      if (hasStruck) return fault === 'lose' ? refusal(call) : 'pass';
      hasStruck = name === chosen;
      if (!hasStruck) return 'pass';
      return fault === 'lose' ? 'lose' : refusal(call);
    });
    if (!(await restoreTwice(`${fault} ${chosen}`))) stopped++;
  }
  return stopped / names.size;
}

/** Passes TCP on, and cuts the connection of a restore once it has carried `after` bytes of it. */
async function startCutter(target: () => string) {
  const cutter = { after: Infinity, cuts: 0, address: '' };
  const server = createServer((near) => {
    const far = connect(Number(new URL(target()).port), '127.0.0.1');
    let left = Infinity;
    near.on('data', (chunk) => {
      const head = /^PUT \S*\/snapshot[^]*?\r\n\r\n/.exec(chunk.toString('latin1'));
      if (head) left = head[0].length + cutter.after;
      if (chunk.length <= left) far.write(chunk);
      else if (left >= 0) far.end(chunk.subarray(0, left), () => (cutter.cuts++, near.destroy()));
      left -= chunk.length;
    });
    far.pipe(near);
    for (const socket of [near, far]) socket.on('error', () => near.destroy());
    near.on('close', () => far.destroy());
  });
  cutter.address = await listenOnLoopback(server);
  onTestFinished(() => void server.close());
  return cutter;
}

describe.each(TYPES)(
  'B2: on %s a second run finishes, and rolls nothing back,',
  { timeout: 600_000 },
  (type) => {
    test.each(['fail', 'lose'] as const)('whichever call is made to %s', async (fault) => {
      expect(await failEachCall(await startCluster(type), fault, false)).toBeGreaterThan(0.5);
    });

    test('whichever reply is lost on rebuilt servers', async () => {
      expect(await failEachCall(await startCluster(type), 'lose', true)).toBeGreaterThan(0.5);
    });

    test('wherever the stream is cut', async () => {
      const cluster = await startCluster(type);
      const cutter = await startCutter(cluster.agent.address);
      const { estate, restoreTwice } = await prepare({
        ...cluster,
        agent: { ...cluster.agent, address: () => cutter.address },
      });
      const [{ bytes }]: any = await estate.list();
      for (const after of [0, 20, bytes >> 1, bytes - 1]) {
        // Only for the first run.
        estate.toCluster.onCall = (call) => {
          cutter.after = isRestore(call) ? after : Infinity;
          return 'pass';
        };
        await restoreTwice(`cut after ${after} bytes`);
      }
      expect(cutter.cuts).toBe(4);
    });
  },
);
