import { expect, test } from 'vitest';
import { audit } from '../../lib/tokens/migration/audit.ts';
import { retire } from '../../lib/tokens/migration/retire.ts';
import { agent, api, useCluster } from '../acl/cluster.ts';
import { startLaterConsul } from '../support/later-consul/start.ts';
import { startEstate } from '../tokens/estate.ts';
import { productOf } from '../tokens/products.ts';

// Modelled, not run: see test/support/later-consul.
useCluster('consul', () => startLaterConsul({ enterprise: true }));

test('M3: a token in another namespace is audited, retired, restored and deleted there', async () => {
  const consul = productOf('consul', agent);
  await consul.addPolicy('reader');
  const { AccessorID, SecretID } = await api('PUT', 'acl/token', {
    Namespace: 'team',
    Policies: [{ Name: 'reader' }],
    NodeIdentities: [{ NodeName: 'host', Datacenter: 'dc1' }],
  });
  const run = (await startEstate(consul)).run();
  const grants = async () =>
    (await audit(run, 'c')).tokens.find(({ accessorId }) => accessorId === AccessorID)?.grants;
  async function act(action) {
    const request = { cluster: run.manifest.clusters[0], accessors: [AccessorID], action, exported: [] };
    expect(await retire(run, request)).toMatchObject({ failures: [], warnings: [] });
    return [await grants(), await consul.works(SecretID)];
  }

  expect(await act('retire')).toEqual([[], false]);
  expect(await act('undo')).toEqual([['node host in dc1', 'policy reader'], true]);
  await act('retire');
  expect(await act('delete')).toEqual([undefined, false]);
});
