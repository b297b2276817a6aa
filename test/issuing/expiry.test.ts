import { expect, onTestFinished, test, vi } from 'vitest';
import { ANN, startDeployment } from './deployment.ts';

// Consul takes no TTL under a minute.
test(
  'P1: each cluster refuses an issued token after its time, with no sweep',
  { timeout: 240_000 },
  async () => {
    const site = await startDeployment();
    const { nomad, consul } = site;
    onTestFinished(() => site.stop());
    const login = site.loginAs(ANN);
    const issue = async (id) => JSON.parse((await login(id, '--ttl', '1m', '--json')).stdout);
    const [apps, mesh] = [await issue('apps/oncall'), await issue('mesh/oncall')];
    const uses = [
      () => nomad.api('GET', '/v1/jobs', undefined, apps.secretId),
      () => consul.api('GET', '/v1/acl/token/self', undefined, mesh.secretId),
    ];
    for (const use of uses) await use();

    await vi.waitUntil(() => Date.now() > Date.parse(mesh.expirationTime) + 1000, {
      timeout: 90_000,
      interval: 500,
    });
    for (const use of uses) await expect(use()).rejects.toThrow(/403|expired/);
  },
);
