import { dirname } from 'node:path';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { SandboxStack } from '../infra/cloudformation.ts';
import { ACCOUNT, synthesize, type Synthesized } from '../infra/synthesize.ts';
import { startProxy } from '../support/proxy.ts';
import { cliIn } from '../support/steward.ts';

export const ON_CALL = 'AWSReservedSSO_OnCall_0123456789abcdef';
export const ANN = `${ACCOUNT}/${ON_CALL}/ann@example.com`;
export const roleArn = (name) => `arn:aws:iam::${ACCOUNT}:role/${name}`;
export const sessionArn = (identity) => identity.replace(/^(\d+)/, 'arn:aws:sts::$1:assumed-role');

/** A manifest with `access` on both products, run from its own template. Each cluster stands behind a proxy. */
export async function startDeployment() {
  const [nomad, consul, aws, ...programs] = await Promise.all([
    startNomad(),
    startConsul(),
    startAws(),
    findProgram('nomad'),
    findProgram('consul'),
  ]);
  const proxies = { apps: await startProxy(nomad.address), mesh: await startProxy(consul.address) };
  const cluster = (name, type, agent, rules, breakGlass): any => {
    aws.secrets.createSecret({ Name: `prod/${name}/credential`, SecretString: agent.token });
    return {
      type,
      address: proxies[name].address,
      credential: { secret: `prod/${name}/credential` },
      policies: { read: { rules } },
      roles: { engineers: { policies: ['read'] } },
      access: {
        oncall: {
          awsRoles: [roleArn('AWSReservedSSO_OnCall_*'), roleArn('Ops')],
          roles: ['engineers'],
          maxTtl: '2h',
        },
        'break-glass': { awsRoles: [roleArn('Admin')], maxTtl: '30m', ...breakGlass },
      },
    };
  };
  const manifest = {
    name: 'prod',
    clusters: {
      apps: cluster('apps', 'nomad', nomad, 'namespace "default" { policy = "read" }', {
        type: 'management',
      }),
      mesh: cluster('mesh', 'consul', consul, 'key_prefix "" { policy = "read" }', {
        policies: ['global-management'],
      }),
    },
  };

  const stack = new SandboxStack(aws, process.execPath);
  let current: Synthesized | undefined;
  async function deploy() {
    const next = synthesize(
      { manifest },
      {
        extend: (steward, scope) =>
          steward.grantLogin(
            new Role(scope, 'People', { assumedBy: new ServicePrincipal('ec2.amazonaws.com') }),
          ),
      },
    );
    await stack.deploy(next, current);
    current = next;
  }
  await deploy();
  const people = stack.ofType('AWS::IAM::Role').find(({ id }) => id.startsWith('People'))!.id;
  const PATH = [...programs.map(dirname), process.env.PATH].join(':');

  return {
    nomad,
    consul,
    aws,
    proxies,
    manifest,
    stack,
    deploy,
    issuer: () => stack.functions.get('steward-prod-issue-token')!,
    published: (type): any[] =>
      aws.events.filter((one) => one.DetailType === type).map(({ Detail }) => Detail),
    /** The CLI of someone who has no manifest, and whom IAM allows only what `grantLogin` gives. */
    loginAs(identity) {
      const steward = cliIn(
        {},
        { ...aws.env, ...aws.sts.credentialsFor(sessionArn(identity), people), PATH },
      );
      return (...args) => steward('--name', 'prod', 'login', ...args);
    },
    async stop() {
      await Promise.all([aws, proxies.apps, proxies.mesh, nomad, consul].map((one) => one.stop()));
    },
  };
}

export type Deployment = Awaited<ReturnType<typeof startDeployment>>;
