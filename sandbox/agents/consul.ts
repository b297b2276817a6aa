import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { promisify } from 'node:util';
import { Daemon, orStop } from '../processes/daemon.ts';
import { cleanEnvironment } from '../processes/environment.ts';
import { LOOPBACK, reservePorts } from '../processes/ports.ts';
import { findProgram } from '../processes/programs.ts';
import { type AgentApi, agentApi } from './agent-api.ts';

export interface ConsulOptions {
  /** More agent configuration, in HCL. */
  readonly config?: string;
  /** With `false`, ACLs are on but not yet bootstrapped, and `token` is empty. */
  readonly bootstrap?: boolean;
  /** Makes this a secondary datacenter, which shares the primary's management token. */
  readonly secondary?: {
    readonly of: Consul;
    readonly datacenter: string;
    /** Without it, the datacenter has no local tokens, auth methods or binding rules. */
    readonly replicateTokens: boolean;
  };
}

export interface Consul {
  readonly address: string;
  readonly token: string;
  readonly wanAddress: string;
  readonly api: AgentApi;
  /** Kills the agent, and returns once it is back with its data. */
  readonly restart: () => Promise<void>;
  readonly stop: () => Promise<void>;
}

/** A real Consul server on loopback, with ACLs on. */
export async function startConsul({
  config = '',
  bootstrap = true,
  secondary,
}: ConsulOptions = {}): Promise<Consul> {
  const program = await findProgram('consul');
  const hasPeering = await peersByDefault(program);
  const [daemon, wan] = await Promise.all([Daemon.create('consul'), reservePorts()]);
  const { http, rpc, gossip } = daemon.ports;
  const address = `http://${LOOPBACK}:${http}`;
  const token = secondary?.of.token ?? (bootstrap ? randomUUID() : '');
  const api: AgentApi = (method, path, body, as = token) => agentApi(address)(method, path, body, as);

  const settings = {
    server: true,
    bootstrap_expect: 1,
    node_name: 'server-1',
    bind_addr: LOOPBACK,
    client_addr: LOOPBACK,
    datacenter: secondary?.datacenter ?? 'dc1',
    primary_datacenter: 'dc1',
    data_dir: daemon.path('data'),
    disable_update_check: true,
    log_level: 'WARN',
    ports: {
      http,
      server: rpc,
      serf_lan: gossip,
      serf_wan: wan.gossip,
      dns: -1,
      ...(hasPeering && { grpc_tls: -1 }),
    },
    // It would dial the peers that a restored snapshot names.
    ...(hasPeering && { peering: { enabled: false } }),
    retry_join_wan: secondary ? [secondary.of.wanAddress] : [],
    retry_interval_wan: '250ms',
    acl: {
      enabled: true,
      default_policy: 'deny',
      enable_token_replication: secondary?.replicateTokens,
      tokens: secondary ? { replication: token } : { master: token },
    },
    performance: { raft_multiplier: 1 },
  };
  const files = [daemon.write('agent.json', JSON.stringify(settings)), daemon.write('extra.hcl', config)];

  async function restart(): Promise<void> {
    await daemon.kill();
    await daemon.start(program, ['agent', ...files.map((file) => `-config-file=${file}`)]);
    // Consul 1.7 starts in legacy ACL mode, and refuses this call until it has left it.
    await daemon.waitUntil('its ACL system was ready', () =>
      api('GET', '/v1/acl/token/self?consistent', undefined, token || 'anonymous'),
    );
  }

  async function stop(): Promise<void> {
    await daemon.stop();
    wan.release();
  }

  await orStop({ stop }, restart);
  return { address, token, wanAddress: `${LOOPBACK}:${wan.gossip}`, api, restart, stop };
}

/** From 1.14 a server peers, on a fixed gRPC port, unless told not to; before that, those settings are errors. */
async function peersByDefault(program: string): Promise<boolean> {
  const { stdout } = await promisify(execFile)(program, ['version'], { env: cleanEnvironment() });
  const [, major = 0, minor = 0] = /(\d+)\.(\d+)/.exec(stdout)?.map(Number) ?? [];
  return major > 1 || minor >= 14;
}
