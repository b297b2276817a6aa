import { readFileSync, rmSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { join } from 'node:path';
import * as z from 'zod';
import { Daemon, orStop } from '../processes/daemon.ts';
import { LOOPBACK } from '../processes/ports.ts';
import { findNomad, findProgram } from '../processes/programs.ts';
import { type AgentApi, agentApi } from './agent-api.ts';
import {
  agentConfig,
  clientConfig,
  type ClientOptions,
  serverConfig,
  type TlsFiles,
} from './nomad-config.ts';

export interface NomadOptions {
  /** Such as `1.9.7`. By default, that of STEWARD_NOMAD_VERSION, or else any that the sandbox takes. */
  readonly version?: string;
  /** @default 1 */
  readonly servers?: number;
  /** @default 0 */
  readonly clients?: number;
  /** With `false`, ACLs are on but not yet bootstrapped, and `token` is empty. */
  readonly bootstrap?: boolean;
  /** @default 'global', or 'secondary' with `federateWith` */
  readonly region?: string;
  /** More configuration for every agent, in HCL. */
  readonly config?: string;
  readonly tls?: TlsFiles;
  /** The authoritative region, whose management token this one shares. */
  readonly federateWith?: Nomad;
}

export interface NomadAgent {
  readonly address: string;
  /** A crash: tasks and data stay. */
  readonly kill: () => Promise<void>;
  /** Kills the agent if it runs, and returns once it is back. */
  readonly restart: () => Promise<void>;
}

export interface NomadClient extends NomadAgent {
  readonly nodeId: string;
  readonly name: string;
  readonly dataDir: string;
}

export interface Nomad {
  readonly address: string;
  readonly token: string;
  readonly region: string;
  readonly gossipAddresses: readonly string[];
  readonly servers: readonly NomadAgent[];
  readonly clients: readonly NomadClient[];
  /** Returns once the node is ready. */
  readonly addClient: (options?: ClientOptions) => Promise<NomadClient>;
  /** Restarts the servers, with their data, on the default version. */
  readonly upgrade: () => Promise<void>;
  /** Restarts the servers with no data. The cluster then waits for `bootstrap`. */
  readonly rebuild: () => Promise<void>;
  /** Gives the first management token, which `api` uses from then on. */
  readonly bootstrap: () => Promise<string>;
  /** Goes to the first server that runs. */
  readonly api: AgentApi;
  readonly stop: () => Promise<void>;
}

const Keyring = z.object({ keys: z.array(z.unknown()) });
const Token = z.object({ SecretID: z.string() });
const Node = z.object({ Status: z.string() });

/** A real Nomad cluster on loopback, with ACLs on. */
export async function startNomad(options: NomadOptions = {}): Promise<Nomad> {
  const { bootstrap = true, config = '', tls, federateWith: authority } = options;
  const region = options.region ?? (authority ? 'secondary' : 'global');
  let program = await (options.version ? findNomad(options.version) : findProgram('nomad'));
  const credentials = tls && clientCredentials(tls);

  const servers = await Promise.all(
    Array.from({ length: options.servers ?? 1 }, () => Daemon.create('nomad')),
  );
  const [first] = servers;
  if (!first) throw new RangeError('A cluster needs at least one server.');
  const gossipAddresses = servers.map(({ ports }) => `${LOOPBACK}:${ports.gossip}`);
  const rpcAddresses = servers.map(({ ports }) => `${LOOPBACK}:${ports.rpc}`);
  const daemons = [...servers];
  const clients: NomadClient[] = [];
  let token = authority?.token ?? '';

  const addressOf = ({ ports }: Daemon): string => `${tls ? 'https' : 'http'}://${LOOPBACK}:${ports.http}`;
  const apiOf = (daemon: Daemon): AgentApi => agentApi(addressOf(daemon), credentials);
  const api: AgentApi = (method, path, body, as = token) =>
    apiOf(servers.find(({ running }) => running) ?? first)(method, path, body, as);

  async function stop(): Promise<void> {
    await Promise.all(daemons.map((daemon) => daemon.stop()));
  }

  function agent(
    daemon: Daemon,
    name: string,
    role: object,
    extra: string[],
    ready: () => Promise<void>,
    dataDir = daemon.path('data'),
  ): NomadAgent {
    const base = agentConfig({ name, region, dataDir, ports: daemon.ports, tls });
    const files = [
      daemon.write('agent.json', JSON.stringify(base)),
      daemon.write('role.json', JSON.stringify(role)),
      ...extra.filter(Boolean).map((text, index) => daemon.write(`extra-${index}.hcl`, text)),
    ];
    return {
      address: addressOf(daemon),
      kill: () => daemon.kill(),
      async restart() {
        await daemon.kill();
        await daemon.start(program, ['agent', ...files.map((file) => `-config=${file}`)]);
        await ready();
      },
    };
  }

  function server(daemon: Daemon, index: number): NomadAgent {
    const peers = gossipAddresses.filter((_, peer) => peer !== index);
    const gossip = [...peers, ...(authority?.gossipAddresses ?? [])];
    const role = serverConfig({ servers: servers.length, join: gossip, authority });
    return agent(daemon, `server-${index + 1}`, role, [config], async () => {
      await daemon.waitUntil('it listened', () => apiOf(daemon)('GET', '/v1/status/peers?stale'));
      const quorum = servers.filter(({ running }) => running).length > servers.length / 2;
      if (quorum) await awaitLeader(daemon);
    });
  }

  async function awaitLeader(daemon: Daemon): Promise<void> {
    const call = apiOf(daemon);
    await daemon.waitUntil('it had a leader', () => call('GET', '/v1/status/leader?stale'));
    // A client that registers before the keyring exists waits 20 s to try again.
    await daemon.waitUntil('it had a keyring', async () => {
      return Keyring.parse(await call('GET', '/.well-known/jwks.json')).keys.length > 0;
    });
    if (token)
      await daemon.waitUntil('it knew its token', () => call('GET', '/v1/acl/tokens', undefined, token));
  }

  async function addClient(client: ClientOptions = {}): Promise<NomadClient> {
    const daemon = await Daemon.create('nomad');
    daemons.push(daemon);
    const name = client.name ?? `client-${daemons.length - servers.length}`;
    const { dataDir = daemon.path('data') } = client;
    const nodeId = (): string => readFileSync(join(dataDir, 'client', 'client-id'), 'utf8');
    const role = clientConfig(rpcAddresses, client);
    const ready = (): Promise<void> =>
      daemon.waitUntil(`${name} was ready`, async () => {
        await apiOf(daemon)('GET', '/v1/agent/health');
        if (!token) return true; // Nothing more can be asked without one.
        // After a restart the status is left over from before, so also have a server reach the node.
        await api('GET', `/v1/client/metadata?node_id=${nodeId()}`);
        return Node.parse(await api('GET', `/v1/node/${nodeId()}`)).Status === 'ready';
      });
    const node = agent(daemon, name, role, [config, client.config ?? ''], ready, dataDir);
    await orStop(daemon, node.restart);
    const added = { ...node, name, nodeId: nodeId(), dataDir };
    clients.push(added);
    return added;
  }

  async function bootstrapAcls(): Promise<string> {
    token = Token.parse(await api('POST', '/v1/acl/bootstrap')).SecretID;
    await Promise.all(servers.map(awaitLeader));
    return token;
  }

  return orStop({ stop }, async () => {
    const agents = servers.map(server);
    await Promise.all(agents.map(({ restart }) => restart()));
    if (bootstrap && !authority) await bootstrapAcls();
    await Promise.all(Array.from({ length: options.clients ?? 0 }, () => addClient()));
    clients.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
    return {
      address: addressOf(first),
      token,
      region,
      gossipAddresses,
      servers: agents,
      clients,
      addClient,
      async upgrade() {
        program = await findProgram('nomad');
        for (const { restart } of agents) await restart();
      },
      async rebuild() {
        token = '';
        await Promise.all(agents.map(({ kill }) => kill()));
        for (const daemon of servers) rmSync(daemon.path('data'), { recursive: true });
        await Promise.all(agents.map(({ restart }) => restart()));
      },
      bootstrap: bootstrapAcls,
      api,
      stop,
    };
  });
}

function clientCredentials({ ca, clientCert, clientKey }: TlsFiles): RequestOptions {
  return {
    ca: readFileSync(ca),
    cert: readFileSync(clientCert),
    key: readFileSync(clientKey),
    // The chain is checked, but the name is the caller's choice and need not be our address.
    checkServerIdentity: () => undefined,
  };
}
