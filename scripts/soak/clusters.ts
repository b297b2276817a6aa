import * as z from 'zod';
import { CURRENT } from '../../lib/clients/aws/secrets.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { messageOf } from '../../lib/core/errors.ts';
import type { Aws } from '../../sandbox/aws/stand-in.ts';
import type { Stage } from './part.ts';

export const NAME = 'soak';
export const GRACE = 5 * SECOND;
/** Each is named after its type. */
export const CLUSTERS = ['nomad', 'consul'] as const;
export type Cluster = (typeof CLUSTERS)[number];

export const secretOf = (cluster: Cluster, key: string): string => `${NAME}/${cluster}/${key}`;

const storedToken = z.object({ secret_id: z.string(), accessor_id: z.string() });

export const tokenIn = (
  { secrets }: Aws,
  SecretId: string,
  VersionStage = CURRENT,
): z.output<typeof storedToken> =>
  storedToken.parse(JSON.parse(secrets.getSecretValue({ SecretId, VersionStage }).SecretString));

/**
 * A Consul that is still replaying its log answers most calls with a 403, whatever their token. It answers a consistent
 * read of the token only once it has a leader, has caught up and has left legacy ACL mode, and until then with a 500.
 */
const PROBES = { nomad: '/v1/nodes', consul: '/v1/acl/token/self?consistent' };

/** Consul's probe needs no right, and a token loses its link to a policy that is deleted. */
const withoutGrants = z.object({
  AccessorID: z.string(),
  Policies: z.tuple([]).nullish(),
  Roles: z.tuple([]).nullish(),
});

/** Calls a cluster as a consumer would. An outage says nothing about the token. */
export const tryToken = (
  stage: Stage,
  cluster: Cluster,
  token: string,
): Promise<'accepted' | 'refused' | 'outage'> =>
  stage[cluster].api('GET', PROBES[cluster], undefined, token).then(
    (reply) => (withoutGrants.safeParse(reply).success ? 'refused' : 'accepted'),
    (error: unknown) => (/: 403 |token (expired|not found)/.test(messageOf(error)) ? 'refused' : 'outage'),
  );
