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

/** HCL writes strings and lists as JSON does. */
const hcl = (value: string | readonly string[]): string => JSON.stringify(value);

export const agentConfig = ({ name, region, dataDir, ports, tls }: AgentSettings): string => `
name                 = ${hcl(name)}
region               = ${hcl(region)}
data_dir             = ${hcl(dataDir)}
bind_addr            = "${LOOPBACK}"
disable_update_check = true
log_level            = "WARN"

ports {
  http = ${ports.http}
  rpc  = ${ports.rpc}
  serf = ${ports.gossip}
}

advertise {
  http = "${LOOPBACK}"
  rpc  = "${LOOPBACK}"
  serf = "${LOOPBACK}"
}

acl {
  enabled                  = true
  token_min_expiration_ttl = "1s" # The default, 1m, is long to wait for an expiry.
}

client {
  network_interface = ${hcl(loopbackInterface())}
  cpu_total_compute = 2000

  options = {
    # The env_* fingerprinters call cloud metadata addresses; consul and vault call their default ports.
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"     = "raw_exec"
  }
}

plugin "raw_exec" {
  config {
    enabled = true
  }
}

# Without this block the agent looks for Consul on its default port.
consul {
  address          = "${LOOPBACK}:1"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
${tls ? tlsConfig(tls) : ''}`;

const tlsConfig = ({ ca, cert, key }: TlsFiles): string => `
tls {
  http                = true
  verify_https_client = true
  ca_file             = ${hcl(ca)}
  cert_file           = ${hcl(cert)}
  key_file            = ${hcl(key)}
}`;

export const serverConfig = ({ servers, join, authority }: ServerSettings): string => `
server {
  enabled              = true
  bootstrap_expect     = ${servers}
  raft_multiplier      = 1
  authoritative_region = ${hcl(authority?.region ?? '')}

  server_join {
    retry_join     = ${hcl(join)}
    retry_interval = "250ms"
  }
}

acl {
  replication_token = ${hcl(authority?.token ?? '')}
}`;

export const clientConfig = (servers: readonly string[], { meta = {}, nodePool }: ClientOptions): string => `
client {
  enabled   = true
  servers   = ${hcl(servers)}
  node_pool = ${hcl(nodePool ?? 'default')}

  meta {
    ${Object.entries(meta)
      .map(([key, value]) => `${hcl(key)} = ${hcl(value)}`)
      .join('\n')}
  }
}`;

/** `lo` on Linux, `lo0` on macOS. */
function loopbackInterface(): string {
  const interfaces = Object.entries(networkInterfaces());
  return (
    interfaces.find(([, addresses]) => addresses?.some(({ address }) => address === LOOPBACK))?.[0] ?? 'lo'
  );
}
