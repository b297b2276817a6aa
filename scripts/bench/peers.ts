import { existsSync, realpathSync, writeFileSync } from 'node:fs';
import { Agent } from 'node:http';
import { delimiter, join } from 'node:path';
import { type AgentApi, agentApi } from '../../sandbox/agents/agent-api.ts';
import { Daemon, orStop } from '../../sandbox/processes/daemon.ts';
import { LOOPBACK } from '../../sandbox/processes/ports.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { timeProgram, type Cost } from './measure.ts';

export interface Server {
  readonly address: string;
  readonly token: string;
}

/** Raw calls on kept-alive connections. */
export function keptAlive({ address, token }: Server): AgentApi {
  const api = agentApi(address, { agent: new Agent({ keepAlive: true }) });
  return (method, path, body, as = token) => api(method, path, body, as);
}

function installed(command: string): string | undefined {
  const path = (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, command))
    .find(existsSync);
  if (!path) console.error(`${command} is not on PATH, and is left out.`);
  return path && realpathSync(path);
}

/** OpenTofu, once it has applied these resources to Consul. It takes the provider that conda-forge installs beside it. */
export async function tofuWith(
  consul: Server,
  resources: string,
): Promise<((...args: string[]) => Promise<Cost>) | undefined> {
  const program = installed('tofu');
  if (!program) return undefined;
  const folder = scratchFolder('tofu').path;
  const provider = 'consul = { source = "registry.terraform.io/hashicorp/consul" }';
  writeFileSync(
    join(folder, 'main.tf'),
    `terraform {\nrequired_providers {\n${provider}\n}\n}\n${resources}`,
  );
  const env = { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: consul.token };
  const tofu = (...args: string[]): Promise<Cost> => timeProgram([program, ...args], folder, env);
  await tofu('init', `-plugin-dir=${join(program, '..', '..', 'plugins')}`);
  await tofu('apply', '-auto-approve');
  return tofu;
}

/** Vault in development mode, with an engine that issues tokens of the policy `reader`. */
export async function vaultFor(
  engine: 'nomad' | 'consul',
  { address, token }: Server,
): Promise<{ issue(): Promise<unknown>; stop(): Promise<void> } | undefined> {
  const program = installed('vault');
  if (!program) return undefined;
  const daemon = await Daemon.create('vault');
  const listener = `${LOOPBACK}:${daemon.ports.http}`;
  const api = keptAlive({ address: `http://${listener}`, token: 'root' });
  await orStop(daemon, async () => {
    await daemon.start(program, [
      'server',
      '-dev',
      '-dev-no-store-token',
      '-dev-root-token-id=root',
      `-dev-listen-address=${listener}`,
    ]);
    await daemon.waitUntil('it was unsealed', () => api('GET', '/v1/sys/mounts'));
    await api('POST', `/v1/sys/mounts/${engine}`, { type: engine });
    await api('POST', `/v1/${engine}/config/access`, { address, token });
    if (engine === 'nomad') await api('POST', '/v1/nomad/role/reader', { policies: ['reader'] });
    else await api('POST', '/v1/consul/roles/reader', { consul_policies: ['reader'] });
  });
  return { issue: () => api('GET', `/v1/${engine}/creds/reader`), stop: () => daemon.stop() };
}
