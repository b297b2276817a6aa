import { expect, onTestFinished, test, vi } from 'vitest';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { syncClusters } from '../../lib/sync/sync.ts';
import { startProxy } from '../support/proxy.ts';
import { startRun } from '../support/steward.ts';
import { agent, clusterWith, namesOf, useCluster } from './cluster.ts';

useCluster('consul');

const policy = { rules: 'acl = "read"' };

/** A run over two clusters. The first has many changes, and answers no call of this method until the run ends. */
async function besideStalled(method) {
  const stalled = await startProxy(agent.address);
  onTestFinished(stalled.stop);
  stalled.onCall = (call) => (call.method === method ? new Promise(() => undefined) : undefined);
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`slow${index}`, policy]));
  const slow = clusterWith({ address: stalled.address, policies: many });
  return startRun({ name: 'prod', clusters: { slow, well: clusterWith({ policies: { web: policy } }) } });
}

test.each([
  ['a sync', 'GET', (run) => syncClusters(run, { dryRun: false })],
  ['a confirmed plan', 'PUT', async (run) => applyAcl(run, await planAcl(run, {}))],
])('S2: %s writes to one cluster while another answers no %s', async (_, method, start) => {
  const run = await besideStalled(method);
  const report = start(run);
  await vi.waitFor(async () => expect(await namesOf('policy')).toEqual(['web']), { timeout: 15_000 });
  await run.close();

  expect((await report).failures).toContainEqual(
    expect.objectContaining({ cluster: 'slow', code: 'deadline' }),
  );
});
