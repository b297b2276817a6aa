import { StewardError } from '../core/errors.ts';
import type { Reference } from '../values/references.ts';
import { address, type Cluster, type Manifest } from './cluster.ts';

/** The variables that each product's own CLI reads. */
export const VARIABLES = {
  nomad: {
    address: 'NOMAD_ADDR',
    token: 'NOMAD_TOKEN',
    httpAuth: 'NOMAD_HTTP_AUTH',
    ca: 'NOMAD_CACERT',
    cert: 'NOMAD_CLIENT_CERT',
    key: 'NOMAD_CLIENT_KEY',
    serverName: 'NOMAD_TLS_SERVER_NAME',
  },
  consul: {
    address: 'CONSUL_HTTP_ADDR',
    token: 'CONSUL_HTTP_TOKEN',
    httpAuth: 'CONSUL_HTTP_AUTH',
    ca: 'CONSUL_CACERT',
    cert: 'CONSUL_CLIENT_CERT',
    key: 'CONSUL_CLIENT_KEY',
    serverName: 'CONSUL_TLS_SERVER_NAME',
  },
} as const;

type Environment = NodeJS.ProcessEnv;

const isTrue = (value = ''): boolean => /^(1|t|true)$/i.test(value);
const isFalse = (value = ''): boolean => /^(0|f|false)$/i.test(value);

function addressIn(env: Environment, type: Cluster['type']): string | undefined {
  const variable = VARIABLES[type].address;
  const given = env[variable];
  if (!given) return undefined;
  const scheme = type === 'consul' && isTrue(env.CONSUL_HTTP_SSL) ? 'https' : 'http';
  const parsed = address.safeParse(given.includes('://') ? given : `${scheme}://${given}`);
  if (parsed.success) return parsed.data;
  throw new StewardError('invalid-variable', `${variable} ${parsed.error.issues[0]?.message}`);
}

/** The token that a person has exported for a product. */
export function tokenInEnvironment(env: Environment, type: Cluster['type']): Reference | undefined {
  if (type === 'consul' && env.CONSUL_HTTP_TOKEN_FILE) return { file: env.CONSUL_HTTP_TOKEN_FILE };
  const variable = VARIABLES[type].token;
  return env[variable] ? { env: variable } : undefined;
}

function complete(cluster: Cluster, env: Environment): Cluster {
  const names = VARIABLES[cluster.type];
  const file = (variable: string): Reference | undefined =>
    env[variable] ? { file: env[variable] } : undefined;
  const { ca, cert, key, serverName, skipVerify } = cluster.tls;
  const completed = {
    address: cluster.address ?? addressIn(env, cluster.type),
    credential: cluster.credential ?? tokenInEnvironment(env, cluster.type),
    httpAuth: cluster.httpAuth ?? (env[names.httpAuth] ? { env: names.httpAuth } : undefined),
    tls: {
      ca: ca ?? file(names.ca),
      cert: cert ?? file(names.cert),
      key: key ?? file(names.key),
      serverName: serverName ?? (env[names.serverName] || undefined),
      skipVerify:
        skipVerify ??
        (cluster.type === 'nomad' ? isTrue(env.NOMAD_SKIP_VERIFY) : isFalse(env.CONSUL_HTTP_SSL_VERIFY)),
    },
  };
  if (cluster.type === 'consul') return { ...cluster, ...completed };
  return { ...cluster, ...completed, region: cluster.region ?? (env.NOMAD_REGION || undefined) };
}

/** Fills in what the only cluster of a type omits. With two, the variables could belong to either. */
export function completeFromEnvironment(manifest: Manifest, env: Environment): Manifest {
  const isAlone = ({ type }: Cluster): boolean =>
    manifest.clusters.filter((other) => other.type === type).length === 1;
  return {
    ...manifest,
    clusters: manifest.clusters.map((cluster) => (isAlone(cluster) ? complete(cluster, env) : cluster)),
  };
}
