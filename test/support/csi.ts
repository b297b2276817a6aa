import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { vi } from 'vitest';
import { packagePath } from '../../lib/core/package-root.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';

/**
 * Runs the test plugin on a cluster's first client, and returns once it is healthy. It ends with the cluster. It
 * refuses more than 100 GiB, and a volume with the parameter `refuse`.
 */
export async function startCsiPlugin(nomad: Nomad, pluginId = 'test-csi') {
  const [{ nodeId, dataDir }] = nomad.clients;
  const log = join(dataDir, `${pluginId}.calls`);
  writeFileSync(log, '');
  const tsx = createRequire(import.meta.url).resolve('tsx');
  const task = {
    Name: 'csi',
    Driver: 'raw_exec',
    Config: {
      command: process.execPath,
      args: ['--import', tsx, packagePath('test/support/csi-plugin.ts'), log],
    },
    CSIPluginConfig: { ID: pluginId, Type: 'monolith', MountDir: '/csi', HealthTimeout: 120e9 },
    Resources: { CPU: 50, MemoryMB: 256 },
  };
  const Constraints = [{ LTarget: '${node.unique.id}', Operand: '=', RTarget: nodeId }];
  await nomad.api('PUT', '/v1/jobs', {
    Job: { ID: pluginId, Constraints, TaskGroups: [{ Name: 'csi', Tasks: [task] }] },
  });
  await vi.waitFor(
    async () => {
      const plugin: any = await nomad.api('GET', `/v1/plugin/csi/${pluginId}`);
      if (!plugin.ControllersHealthy || !plugin.NodesHealthy)
        throw new Error('The CSI plugin is not healthy.');
    },
    { timeout: 120_000, interval: 250 },
  );
  /** Every call about a volume that the plugin has had. */
  const calls = (): any[] =>
    readFileSync(log, 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { pluginId, calls };
}
