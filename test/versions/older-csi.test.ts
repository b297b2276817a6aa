import { expect, onTestFinished, test } from 'vitest';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startCsiPlugin } from '../support/csi.ts';
import { cliIn } from '../support/steward.ts';

// Before 1.11.1, Nomad redacts a CSI volume in place. What Steward reads is a copy.
test('planning a CSI volume on Nomad 1.9.7 leaves its secrets whole', async () => {
  const nomad = await startNomad({ version: '1.9.7', clients: 1 });
  onTestFinished(nomad.stop);
  const plugin = await startCsiPlugin(nomad);
  const disk = {
    pluginId: plugin.pluginId,
    capabilities: [{ accessMode: 'single-node-writer' }],
    secrets: { key: 'canary' },
  };
  const apps = { type: 'nomad', address: nomad.address, credential: nomad.token, csiVolumes: { disk } };
  const steward = cliIn({ 'steward.yaml': { name: 'prod', clusters: { apps } } });
  for (const command of [['apply', '--yes'], ['plan'], ['import']])
    expect(await steward(...command)).toMatchObject({ status: 0 });

  // Nomad hands the plugin the secrets that it has stored.
  await nomad.api('DELETE', '/v1/volume/csi/disk/delete');
  expect(plugin.calls().at(-1)).toMatchObject({ method: 'DeleteVolume', secrets: { key: 'canary' } });
});
