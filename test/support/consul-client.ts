import { mkdirSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { agentApi } from '../../sandbox/agents/agent-api.ts';
import { Daemon } from '../../sandbox/processes/daemon.ts';
import { LOOPBACK } from '../../sandbox/processes/ports.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';

/** A Consul client agent on loopback, until the test ends. Once started, it joins `server` and loads all of `configDir`. */
export async function consulClient(server, name: string) {
  const daemon = await Daemon.create('consul-client');
  onTestFinished(() => daemon.stop());
  const { http, gossip } = daemon.ports;
  const [configDir, address] = [daemon.path('config'), `http://${LOOPBACK}:${http}`];
  const api = (method, path, body?): Promise<any> => agentApi(address)(method, path, body, server.token);
  mkdirSync(configDir);
  const settings = {
    node_name: name,
    bind_addr: LOOPBACK,
    client_addr: LOOPBACK,
    datacenter: 'dc1',
    primary_datacenter: 'dc1',
    data_dir: daemon.path('data'),
    disable_update_check: true,
    // Every agent on this machine would otherwise have one id.
    disable_host_node_id: true,
    log_level: 'WARN',
    ports: { http, serf_lan: gossip, serf_wan: -1, dns: -1 },
    retry_join: [`${LOOPBACK}:${(await server.api('GET', '/v1/agent/self')).Member.Port}`],
    acl: { enabled: true, default_policy: 'deny' },
  };
  daemon.write('config/agent.json', JSON.stringify(settings));

  async function start(tries = 5) {
    await daemon.start(await findProgram('consul'), ['agent', `-config-dir=${configDir}`]);
    try {
      await daemon.waitUntil('it joined', () => api('GET', '/v1/acl/token/self'));
    } catch (error: any) {
      // On a busy machine, a race in Consul 1.7.3 crashes a client as it starts.
      if (tries === 1 || !error.message.includes('monitorACLMode')) throw error;
      await start(tries - 1);
    }
  }
  return { api, address, configDir, start };
}
