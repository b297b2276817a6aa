import { setMaxListeners } from 'node:events';
import type { StewardEvent } from '../../events/outgoing.ts';
import { ParameterStore, type ParameterReader } from '../clients/aws/parameters.ts';
import { SecretStore, type SecretReader } from '../clients/aws/secrets.ts';
import { consulDialect } from '../clients/consul/dialect.ts';
import { HttpClient, type HttpReader } from '../clients/http/client.ts';
import { Connection } from '../clients/http/connection.ts';
import type { Dialect } from '../clients/http/request.ts';
import { nomadDialect } from '../clients/nomad/dialect.ts';
import { MINUTE, systemClock, type Clock } from '../core/clock.ts';
import { StewardError } from '../core/errors.ts';
import type { Log } from '../core/log.ts';
import type { Timing } from '../core/retry.ts';
import type { Sensitive } from '../core/sensitive.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { VARIABLES } from '../manifest/environment.ts';
import type { Reference } from '../values/references.ts';
import { endpointOf } from './endpoint.ts';
import { requireOrigin } from './origin.ts';
import { References } from './references.ts';

export interface RunOptions {
  readonly manifest: Manifest;
  readonly log: Log;
  /** Milliseconds until every call is cut short. */
  readonly timeLimit: number;
  /** The caller's IAM policy may have just been deployed. */
  readonly hasNewPolicy?: boolean | undefined;
  readonly clock?: Clock;
  readonly env?: NodeJS.ProcessEnv;
  readonly aws?: Pick<
    NonNullable<ConstructorParameters<typeof SecretStore>[1]>,
    'endpoint' | 'region' | 'credentials'
  >;
}

function omitted(cluster: Cluster, key: 'address' | 'credential'): StewardError {
  const variable = VARIABLES[cluster.type][key === 'address' ? key : 'token'];
  return new StewardError('incomplete', `The cluster ${cluster.name} has no ${key}`, {
    remedy: `Add \`${key}\` to the manifest or, if it is the only ${cluster.type} cluster, set ${variable}.`,
  });
}

const dialectOf = (cluster: Cluster): Dialect =>
  cluster.type === 'nomad'
    ? nomadDialect(cluster.region)
    : { ...consulDialect, query: { ns: cluster.namespace, partition: cluster.partition } };

/** As much of a run as a planner gets. It has no client that can write, and publishes no event. */
export interface Reader extends Timing, Pick<Run, 'manifest' | 'stopping' | 'references' | 'aws'> {
  readonly log: Log;
  readonly secrets: SecretReader;
  readonly parameters: ParameterReader;
  connect(cluster: Cluster, credential?: Reference | null): Promise<HttpReader>;
}

/** One invocation or command: its manifest, its deadline, its clients and the events that it has to publish. */
export class Run implements Reader {
  readonly manifest: Manifest;
  readonly log: Log;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** Aborts when a person asks the run to stop: it finishes what it has begun, and begins nothing else. */
  readonly stopping: AbortSignal;
  readonly policySpreadsUntil: number | undefined;
  readonly secrets: SecretStore;
  readonly parameters: ParameterStore;
  /** For the clients of AWS that only one job makes. */
  readonly aws: RunOptions['aws'];
  readonly references: References;
  readonly events: StewardEvent[] = [];
  /** One for each cluster that has been called. */
  readonly opened: Connection[] = [];
  readonly #connections = new Map<string, Promise<Connection>>();
  readonly #controller = new AbortController();
  readonly #stopper = new AbortController();
  readonly #deadline: NodeJS.Timeout;
  #stops = 0;
  #isCommitted = false;

  constructor({
    manifest,
    log,
    timeLimit,
    hasNewPolicy,
    clock = systemClock,
    env = process.env,
    aws,
  }: RunOptions) {
    const late = new StewardError('deadline', 'The run reached its deadline', {
      remedy: 'The next run takes up the rest.',
      retry: 'now',
    });
    this.#deadline = setTimeout(() => this.#controller.abort(late), timeLimit);
    this.manifest = manifest;
    this.log = log;
    this.clock = clock;
    this.policySpreadsUntil = hasNewPolicy ? clock.now() + MINUTE : undefined;
    this.signal = this.#controller.signal;
    this.stopping = this.#stopper.signal;
    setMaxListeners(0, this.signal);
    this.aws = aws;
    this.secrets = new SecretStore(this, aws);
    this.parameters = new ParameterStore(this, aws);
    this.references = new References(this.secrets, this.parameters, env);
  }

  /** A client that acts as `credential`, or with `null` as nobody. All of a cluster's clients share its connections. */
  async connect(
    cluster: Cluster,
    credential: Reference | null | undefined = cluster.credential,
  ): Promise<HttpClient> {
    const opening = this.#connections.get(cluster.name) ?? this.#open(cluster);
    this.#connections.set(cluster.name, opening);
    const connection = await opening;
    if (credential === undefined) throw omitted(cluster, 'credential');
    const token = credential === null ? undefined : await this.references.token(credential);
    return new HttpClient(connection, dialectOf(cluster), token, this);
  }

  /** The token that a cluster's clients act as, unless they are given another. */
  async credentialOf(cluster: Cluster): Promise<Sensitive> {
    if (!cluster.credential) throw omitted(cluster, 'credential');
    return this.references.token(cluster.credential);
  }

  /** Events are sent together when the run ends. */
  publish(event: StewardEvent): void {
    this.events.push(event);
  }

  /** Throws if the run is stopping. Otherwise all that is left of it now counts as begun. */
  commit(): void {
    this.stopping.throwIfAborted();
    this.#isCommitted = true;
  }

  /** The first call lets work that has begun finish. A second cuts its calls short. */
  stop(): void {
    const reason = new StewardError('interrupted', 'The command was interrupted', {
      remedy: 'Run it again.',
    });
    const isSecond = this.#stops++ > 0;
    if (isSecond || !this.#isCommitted) this.#stopper.abort(reason);
    if (isSecond) this.#controller.abort(reason);
  }

  /** An idle connection counts against a cluster's limit, and a frozen Lambda would hold it for minutes. */
  async close(): Promise<void> {
    clearTimeout(this.#deadline);
    // Calls that a failure left in flight would otherwise be retried, and keep the process alive.
    this.#controller.abort();
    this.secrets.close();
    await Promise.allSettled([...this.#connections.values()].map(async (opening) => (await opening).close()));
  }

  async #open(cluster: Cluster): Promise<Connection> {
    if (!cluster.address) throw omitted(cluster, 'address');
    await requireOrigin(this.references, cluster, cluster.credential);
    const connection = new Connection(await endpointOf(cluster, cluster.address, this.references));
    this.opened.push(connection);
    return connection;
  }
}
