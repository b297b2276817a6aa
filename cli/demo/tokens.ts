import { setTimeout } from 'node:timers/promises';
import { SECOND } from '../../lib/core/clock.ts';
import type { AgentApi } from '../../sandbox/agents/agent-api.ts';
import { deployFunction, deployRotation } from '../../sandbox/deployment.ts';
import { readToken, verify, type DemoContext, type Held } from './context.ts';

const GRACE = 5 * SECOND;

interface Consumer {
  readonly id: string;
  readonly api: AgentApi;
  /** A call that the token's policy allows. */
  readonly path: string;
}

export async function showTokens(context: DemoContext): Promise<void> {
  const { nomad, consul, aws, clusters, say } = context;
  const tokens = {
    ci: { policies: ['read-cluster'], rotation: { every: '8h', grace: `${GRACE / SECOND}s` } },
  };
  const manifest = {
    name: 'demo',
    clusters: {
      nomad: { ...clusters.nomad, tokens },
      ...(consul && { consul: { ...clusters.consul, tokens } }),
    },
  };
  const consumers: Consumer[] = [{ id: 'nomad/ci', api: nomad.api, path: '/v1/nodes' }];
  await nomad.api('POST', '/v1/acl/policy/read-cluster', {
    Name: 'read-cluster',
    Rules: 'node { policy = "read" }',
  });
  if (consul) {
    consumers.push({ id: 'consul/ci', api: consul.api, path: '/v1/operator/raft/configuration' });
    await consul.api('PUT', '/v1/acl/policy', { Name: 'read-cluster', Rules: 'operator = "read"' });
  }

  const readAll = (): Held[] => consumers.map(({ id, api, path }) => readToken(aws, `demo/${id}`, api, path));

  async function expectAll(held: Held[], works: boolean, claim: string): Promise<void> {
    const accepted = await Promise.all(held.map((call) => call()));
    verify(
      context,
      accepted.every((one) => one === works),
      claim,
    );
  }

  say(
    `The manifest declares ${consumers.map(({ id }) => id).join(' and ')}, and Secrets Manager rotates them.`,
  );
  await deployRotation(aws, manifest);
  const sweeper = deployFunction(aws, manifest, 'sweep-tokens');
  await sweeper.invoke({ dryRun: true });
  const old = readAll();
  await expectAll(old, true, 'Each secret holds a token that its cluster accepts.');

  say(`It rotates again. The grace is ${GRACE / SECOND} seconds here, and an hour by default.`);
  for (const { id } of consumers) aws.secrets.rotateSecret({ SecretId: `demo/${id}` });
  await aws.secrets.idle();
  await sweeper.invoke({});
  const fresh = readAll();
  await expectAll([...fresh, ...old], true, 'The new tokens work, and so do the old ones.');

  say('The grace ends, and the sweep runs.');
  await setTimeout(GRACE);
  await sweeper.invoke({});
  await expectAll(old, false, 'The old tokens are refused.');
  await expectAll(fresh, true, 'The new ones still work.');
}
