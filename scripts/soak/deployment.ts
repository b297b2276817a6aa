import { GROUPS_VARIABLE } from '../../lib/deployment/names.ts';
import { deployFunction, deployRotation } from '../../sandbox/deployment.ts';
import { AUTO_SCALING_GROUP } from '../../sandbox/functions.ts';
import type { Proxy } from '../../test/support/proxy.ts';
import { ACL } from './acl.ts';
import { NAME, type Cluster } from './clusters.ts';
import { SHARED_SECRETS } from './deliveries.ts';
import { NODES } from './drains.ts';
import type { Stage } from './part.ts';
import { credentialOf, declareTokens } from './tokens.ts';
import { FOLLOWED_SECRETS, VARIABLES } from './variables.ts';
import { VOLUMES } from './volumes.ts';

/** Deploys every bundled function, to reach everything through a proxy, and waits for the first sync and rotations. */
export async function deploy(
  { nomad, consul, aws, without }: Omit<Stage, 'manifest' | 'functions'>,
  proxies: Record<Cluster | 'aws', Proxy>,
): Promise<Stage> {
  const declare = (type: Cluster): object => ({
    type,
    address: proxies[type].address,
    ...ACL[type],
    ...declareTokens(type, without),
  });
  const clusters = {
    nomad: { ...declare('nomad'), ...NODES, variables: VARIABLES, volumes: VOLUMES },
    consul: declare('consul'),
  };
  const manifest = { name: NAME, clusters };

  const secrets = {
    [credentialOf('nomad')]: nomad.token,
    [credentialOf('consul')]: consul.token,
    ...SHARED_SECRETS,
    ...FOLLOWED_SECRETS,
  };
  for (const [Name, SecretString] of Object.entries(secrets))
    aws.secrets.createSecret({ Name, SecretString });

  const environment = {
    AWS_ENDPOINT_URL: proxies.aws.address,
    [GROUPS_VARIABLE]: JSON.stringify([AUTO_SCALING_GROUP]),
  };
  const syncer = deployFunction(aws, manifest, 'sync-acl', { environment });
  await syncer.invoke({});
  const functions = {
    syncer,
    rotator: await deployRotation(aws, manifest, { environment }),
    sweeper: deployFunction(aws, manifest, 'sweep-tokens', { environment }),
    provisioner: deployFunction(aws, manifest, 'provision-volumes', { environment }),
    drainer: deployFunction(aws, manifest, 'drain-nodes', { environment }),
  };
  return { nomad, consul, aws, manifest, functions, without };
}
