import { withTls } from '../clients/http/route.ts';
import { StewardError } from '../core/errors.ts';
import type { Reference } from '../values/references.ts';
import { address, type Cluster, type ConsulCluster, type Manifest } from './cluster.ts';
import { proxyInEnvironment } from './proxies.ts';

const variablesUnder = (prefix: string) => ({
  httpAuth: `${prefix}_HTTP_AUTH`,
  ca: `${prefix}_CACERT`,
  caFolder: `${prefix}_CAPATH`,
  cert: `${prefix}_CLIENT_CERT`,
  key: `${prefix}_CLIENT_KEY`,
  serverName: `${prefix}_TLS_SERVER_NAME`,
});

/** The variables that each product's own CLI reads. */
export const VARIABLES = {
  nomad: { address: 'NOMAD_ADDR', token: 'NOMAD_TOKEN', ...variablesUnder('NOMAD') },
  consul: { address: 'CONSUL_HTTP_ADDR', token: 'CONSUL_HTTP_TOKEN', ...variablesUnder('CONSUL') },
} as const;

const TENANCY = [
  ['namespace', 'CONSUL_NAMESPACE'],
  ['partition', 'CONSUL_PARTITION'],
] as const;

type Environment = NodeJS.ProcessEnv;

const isTrue = (value = ''): boolean => /^(1|t|true)$/i.test(value);
const isFalse = (value = ''): boolean => /^(0|f|false)$/i.test(value);

/** Consul's CLI then uses TLS even for an address that starts with http. */
const forcesTls = (env: Environment, type: Cluster['type']): boolean =>
  type === 'consul' && isTrue(env.CONSUL_HTTP_SSL);

function addressIn(env: Environment, type: Cluster['type']): string | undefined {
  const variable = VARIABLES[type].address;
  const given = env[variable];
  if (!given) return undefined;
  const url = given.includes('://') ? given : `http://${given}`;
  const parsed = address.safeParse(forcesTls(env, type) ? withTls(url) : url);
  if (parsed.success) return parsed.data;
  throw new StewardError('invalid-variable', `${variable} ${parsed.error.issues[0]?.message}`);
}

/** The token that a person has exported for a product. */
export function tokenInEnvironment(env: Environment, type: Cluster['type']): Reference | undefined {
  if (type === 'consul' && env.CONSUL_HTTP_TOKEN_FILE) return { file: env.CONSUL_HTTP_TOKEN_FILE };
  const variable = VARIABLES[type].token;
  return env[variable] ? { env: variable } : undefined;
}

/** `default` is where calls go anyway, and the community edition refuses to be asked for it. */
const unlessDefault = (name = ''): string | undefined =>
  name === '' || name === 'default' ? undefined : name;

/**
 * A manifest that gives an address may be deployed, and no function sees these variables. A shell that has them set
 * for other work must not move that manifest's tokens and policies elsewhere.
 */
function tenancyIn(env: Environment, cluster: ConsulCluster): Pick<ConsulCluster, 'namespace' | 'partition'> {
  if (cluster.address) return {};
  return Object.fromEntries(
    TENANCY.map(([key, variable]) => [key, cluster[key] ?? unlessDefault(env[variable])]),
  );
}

const SKIP_VERIFY = { nomad: 'NOMAD_SKIP_VERIFY', consul: 'CONSUL_HTTP_SSL_VERIFY' };

const skipsVerifying = (env: Environment, type: Cluster['type']): boolean =>
  (type === 'nomad' ? isTrue : isFalse)(env[SKIP_VERIFY[type]]);

/** The shell may lower the guard on its own token, and not on the manifest's (R7). */
const trustsShell = ({ credential, tls }: Cluster): boolean => !credential && !tls.ca;

function complete(cluster: Cluster, env: Environment): Cluster {
  const names = VARIABLES[cluster.type];
  const file = (variable: string): Reference | undefined =>
    env[variable] ? { file: env[variable] } : undefined;
  const { ca, cert, key, serverName, skipVerify } = cluster.tls;
  const completed = {
    address: cluster.address ?? addressIn(env, cluster.type),
    isAddressFromShell: !cluster.address,
    credential: cluster.credential ?? tokenInEnvironment(env, cluster.type),
    httpAuth: cluster.httpAuth ?? (env[names.httpAuth] ? { env: names.httpAuth } : undefined),
    caFolder: env[names.caFolder] || undefined,
    forceTls: forcesTls(env, cluster.type),
    tls: {
      ca: ca ?? file(names.ca),
      cert: cert ?? file(names.cert),
      key: key ?? file(names.key),
      serverName: serverName ?? (env[names.serverName] || undefined),
      skipVerify: skipVerify ?? (trustsShell(cluster) && skipsVerifying(env, cluster.type)),
    },
  };
  if (cluster.type === 'consul') return { ...cluster, ...completed, ...tenancyIn(env, cluster) };
  return { ...cluster, ...completed, region: cluster.region ?? (env.NOMAD_REGION || undefined) };
}

const isAlone = ({ clusters }: Manifest, { type }: Cluster): boolean =>
  clusters.filter((other) => other.type === type).length === 1;

/** Only a type's sole cluster is completed: with two, the variables could mean either. Proxies apply to all. */
export function completeFromEnvironment(manifest: Manifest, env: Environment): Manifest {
  return {
    ...manifest,
    clusters: manifest.clusters.map((cluster) => ({
      ...(isAlone(manifest, cluster) ? complete(cluster, env) : cluster),
      proxyFor: (server) => proxyInEnvironment(env, server),
    })),
  };
}

function tenancyWarnings(cluster: Cluster, env: Environment): string[] {
  if (cluster.type !== 'consul' || !cluster.address) return [];
  return TENANCY.filter(([key, variable]) => !cluster[key] && unlessDefault(env[variable])).map(
    ([key, variable]) =>
      `${variable} is ignored, because the manifest gives ${cluster.name} its address. To work there, give it \`${key}\` too.`,
  );
}

function verifyingWarnings(cluster: Cluster, env: Environment): string[] {
  if (trustsShell(cluster) || cluster.tls.skipVerify || !skipsVerifying(env, cluster.type)) return [];
  return [
    `${SKIP_VERIFY[cluster.type]} is ignored, because the manifest gives ${cluster.name} its credential or its CA. Only \`tls.skipVerify\` turns the check off.`,
  ];
}

/** For variables that the products' CLIs would obey, and that `completeFromEnvironment` passes over. */
export const environmentWarnings = (manifest: Manifest, env: Environment): string[] =>
  manifest.clusters
    .filter((cluster) => isAlone(manifest, cluster))
    .flatMap((cluster) => [...tenancyWarnings(cluster, env), ...verifyingWarnings(cluster, env)]);
