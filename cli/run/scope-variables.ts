import type { Tenancy } from '../../lib/clients/issuer.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';

interface TokenScope extends Tenancy {
  readonly type: Cluster['type'];
  readonly region?: string | undefined;
  readonly skipVerify?: boolean | undefined;
}

/** A variable with no value is unset: what the shell holds must not send a token elsewhere, or unverified (R7). */
export function scopeVariables(scope: TokenScope): NodeJS.ProcessEnv {
  const { type, region, skipVerify, namespace, partition } = scope;
  if (type === 'nomad') return { NOMAD_REGION: region, NOMAD_SKIP_VERIFY: skipVerify ? 'true' : undefined };
  return {
    CONSUL_HTTP_SSL_VERIFY: skipVerify ? 'false' : undefined,
    // Consul would prefer this file to the token.
    CONSUL_HTTP_TOKEN_FILE: undefined,
    ...(namespace && { CONSUL_NAMESPACE: namespace }),
    ...(partition && { CONSUL_PARTITION: partition }),
  };
}
