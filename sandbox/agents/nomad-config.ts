import { networkInterfaces } from 'node:os';
import { LOOPBACK, type Ports } from '../processes/ports.ts';

/** Paths of PEM files. Agents serve `cert`, and demand a certificate such as `clientCert` of every caller. */
export interface TlsFiles {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
  readonly clientCert: string;
  readonly clientKey: string;
}

export interface ClientOptions {
  readonly name?: string;
  readonly meta?: Readonly<Record<string, string>>;
  readonly nodePool?: string;
  /** That of a client that has stopped, whose node this one then is. */
  readonly dataDir?: string;
  /** More agent configuration, in HCL. */
  readonly config?: string;
}

interface AgentSettings {
  readonly name: string;
  readonly region: string;
  readonly dataDir: string;
  readonly ports: Ports;
  readonly tls: TlsFiles | undefined;
}

interface ServerSettings {
  readonly servers: number;
  /** The gossip addresses of the servers to join. */
  readonly join: readonly string[];
  readonly authority: { readonly region: string; readonly token: string } | undefined;
}

export const agentConfig = ({ name, region, dataDir, ports, tls }: AgentSettings): object => ({
  name,
  region,
  data_dir: dataDir,
  bind_addr: LOOPBACK,
  disable_update_check: true,
  log_level: 'WARN',
  ports: { http: ports.http, rpc: ports.rpc, serf: ports.gossip },
  advertise: { http: LOOPBACK, rpc: LOOPBACK, serf: LOOPBACK },
  // The default, 1m, is long to wait for an expiry.
  acl: { enabled: true, token_min_expiration_ttl: '1s' },
  client: {
    network_interface: loopbackInterface(),
    cpu_total_compute: 2000,
    options: {
      // The env_* fingerprinters call cloud metadata addresses; consul and vault call their default ports.
      'fingerprint.denylist': 'env_aws,env_gce,env_azure,env_digitalocean,consul,vault',
      'driver.allowlist': 'raw_exec',
    },
  },
  plugin: [{ raw_exec: [{ config: [{ enabled: true }] }] }],
  // Without this block the agent looks for Consul on its default port.
  consul: {
    address: `${LOOPBACK}:1`,
    auto_advertise: false,
    server_auto_join: false,
    client_auto_join: false,
  },
  tls: tls && {
    http: true,
    verify_https_client: true,
    ca_file: tls.ca,
    cert_file: tls.cert,
    key_file: tls.key,
  },
});

export const serverConfig = ({ servers, join, authority }: ServerSettings): object => ({
  server: {
    enabled: true,
    bootstrap_expect: servers,
    raft_multiplier: 1,
    authoritative_region: authority?.region,
    server_join: { retry_join: join, retry_interval: '250ms' },
  },
  acl: authority && { replication_token: authority.token },
});

export const clientConfig = (servers: readonly string[], { meta, nodePool }: ClientOptions): object => ({
  client: { enabled: true, servers, node_pool: nodePool ?? 'default', meta },
});

/** `lo` on Linux, `lo0` on macOS. */
function loopbackInterface(): string {
  const interfaces = Object.entries(networkInterfaces());
  return (
    interfaces.find(([, addresses]) => addresses?.some(({ address }) => address === LOOPBACK))?.[0] ?? 'lo'
  );
}
