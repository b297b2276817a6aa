import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { SECOND } from '../../lib/core/clock.ts';
import { PLACEHOLDER } from '../../lib/values/stored-token.ts';
import { RULES } from './acl.ts';
import { CLUSTERS, GRACE, secretOf, tokenIn, tryToken, type Cluster } from './clusters.ts';
import type { Part, Stage } from './part.ts';

const PREFIX = 'team-';

/**
 * The policy of each team's token, by the token's key. Each deployment adds a team, renames the token and policy of the
 * one before, and removes the one before that. One more token stays, and its policy is renamed each time.
 */
const teamsAt = (deployment: number): Record<string, string> => ({
  [`${PREFIX}${deployment + 1}`]: `${PREFIX}${deployment + 1}`,
  [`${PREFIX}${deployment}-renamed`]: `${PREFIX}${deployment}-renamed`,
  [`${PREFIX}staying`]: `${PREFIX}staying-${deployment}`,
});

export function declareTeams(cluster: Cluster, deployment: number): Record<'policies' | 'tokens', object> {
  const teams = Object.entries(teamsAt(deployment));
  const rotation = { grace: `${GRACE}ms` };
  return {
    policies: Object.fromEntries(teams.map(([, policy]) => [policy, { rules: RULES[cluster] }])),
    tokens: Object.fromEntries(teams.map(([key, policy]) => [key, { policies: [policy], rotation }])),
  };
}

const listedPolicies = z.array(z.object({ Name: z.string() }));

/** R1 and R4: deployments remove and rename tokens and their policies, beside the consumers of those tokens. */
export function teams(stage: Stage): Part {
  const { aws, functions } = stage;
  const work = { deployments: 0, teamCalls: 0 };
  let refusedTeams = 0;

  const secretsAt = (cluster: Cluster, deployment: number): string[] =>
    Object.keys(teamsAt(deployment)).map((key) => secretOf(cluster, key));
  const hasToken = (SecretId: string): boolean =>
    aws.secrets.getSecretValue({ SecretId }).SecretString !== PLACEHOLDER;

  /** The unluckiest consumer read its secret just before the deployment, and calls until the grace runs out. */
  async function consume(cluster: Cluster, secret: string): Promise<void> {
    const [token, readAt] = [tokenIn(aws, secret).secret_id, Date.now()];
    for (;;) {
      await sleep(SECOND / 2);
      const answer = await tryToken(stage, cluster, token);
      if (Date.now() - readAt >= GRACE) return;
      if (answer !== 'outage') work.teamCalls++;
      if (answer === 'refused') refusedTeams++;
    }
  }

  /** In a stack's order. A run that fails is made up for by the scheduled ones. */
  async function deployNext(): Promise<void> {
    const [was = [], is = []] = [work.deployments, ++work.deployments].map((deployment) =>
      CLUSTERS.flatMap((cluster) => secretsAt(cluster, deployment)),
    );
    const added = is.filter((secret) => !was.includes(secret));
    for (const Name of added) aws.secrets.createSecret({ Name, SecretString: PLACEHOLDER });
    await stage.redeploy(work.deployments);
    // Under faults, what waits to be removed can pile up past the guard on large removals.
    await functions.syncer.run({ confirmed: true });
    for (const SecretId of added)
      aws.secrets.rotateSecret({ SecretId, RotationLambdaARN: functions.rotator.arn });
    await functions.sweeper.run({});
    for (const SecretId of was.filter((secret) => !is.includes(secret)))
      aws.secrets.cancelRotateSecret({ SecretId });
  }

  async function act(): Promise<void> {
    const consumers = CLUSTERS.flatMap((cluster) =>
      secretsAt(cluster, work.deployments)
        .filter(hasToken)
        .map((secret) => consume(cluster, secret)),
    );
    await Promise.all([...consumers, deployNext()]);
  }

  async function countWrongPolicies(cluster: Cluster): Promise<number> {
    const declared = Object.values(teamsAt(work.deployments));
    const found = listedPolicies
      .parse(await stage[cluster].api('GET', '/v1/acl/policies'))
      .map(({ Name }) => Name)
      .filter((name) => name.startsWith(PREFIX));
    return [...declared, ...found].filter((name) => declared.includes(name) !== found.includes(name)).length;
  }

  return {
    work,
    actors: [{ role: 'deployment', pause: 40, act }],
    /** Starts the grace of each token that has left, which the last sweeps then end. */
    async settle() {
      await functions.syncer.run({});
      await aws.secrets.idle();
      await functions.sweeper.run({});
    },
    async countHarm() {
      const wrong = await Promise.all(CLUSTERS.map(countWrongPolicies));
      return { refusedTeams, wrongPolicies: wrong.reduce((sum, count) => sum + count) };
    },
  };
}
