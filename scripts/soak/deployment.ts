import { GROUPS_VARIABLE } from '../../lib/deployment/names.ts';
import { deployFunction, deployRotation } from '../../sandbox/deployment.ts';
import { AUTO_SCALING_GROUP } from '../../sandbox/functions.ts';
import type { Proxy } from '../../test/support/proxy.ts';
import { ACL } from './acl.ts';
import { NAME, type Cluster } from './clusters.ts';
import { SHARED_SECRETS } from './deliveries.ts';
import { NODES } from './drains.ts';
import type { Stage } from './part.ts';
import { declareTeams } from './teams.ts';
import { credentialOf, declareTokens } from './tokens.ts';
import { FOLLOWED_SECRETS, VARIABLES } from './variables.ts';
import { VOLUMES } from './volumes.ts';

type Setting = Pick<Stage, 'nomad' | 'consul' | 'aws' | 'without'>;
export type Proxies = Record<Cluster | 'aws', Proxy>;

function manifestAt(deployment: number, { without }: Setting, proxies: Proxies): object {
  function declare(type: Cluster): object {
    const own = declareTokens(type, without);
    const teams = declareTeams(type, deployment);
    return {
      type,
      address: proxies[type].address,
      ...ACL[type],
      ...own,
      policies: { ...ACL[type].policies, ...teams.policies },
      tokens: { ...own.tokens, ...teams.tokens },
    };
  }
  const clusters = {
    nomad: { ...declare('nomad'), ...NODES, variables: VARIABLES, volumes: VOLUMES },
    consul: declare('consul'),
  };
  return { name: NAME, clusters };
}

/** Deploys every bundled function, to reach everything through a proxy, and waits for the first sync and rotations. */
export async function deploy(setting: Setting, proxies: Proxies): Promise<Stage> {
  const { nomad, consul, aws } = setting;
  const manifest = manifestAt(0, setting, proxies);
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
  const stage = { ...setting, manifest, functions, redeploy };

  /** A real grace outlasts any run that a deployment overtakes. The soak's does not, so those runs are ended. */
  async function redeploy(deployment: number): Promise<void> {
    stage.manifest = manifestAt(deployment, setting, proxies);
    const overtaken = [functions.syncer, functions.rotator, functions.sweeper];
    functions.syncer = deployFunction(aws, stage.manifest, 'sync-acl', { environment });
    functions.rotator = deployFunction(aws, stage.manifest, 'rotate-token', { environment });
    functions.sweeper = deployFunction(aws, stage.manifest, 'sweep-tokens', { environment });
    await Promise.all(overtaken.map((one) => one.stop()));
  }
  return stage;
}
