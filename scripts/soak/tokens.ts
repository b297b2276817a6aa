import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { PREVIOUS } from '../../lib/clients/aws/secrets.ts';
import { MINUTE, SECOND, systemClock } from '../../lib/core/clock.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { Run } from '../../lib/run/run.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { sweep } from '../../lib/tokens/sweep/sweep.ts';
import { CLUSTERS, GRACE, tokenIn, secretOf, tryToken, type Cluster } from './clusters.ts';
import { deliveriesOf } from './deliveries.ts';
import type { Dice } from './dice.ts';
import type { Part, Safeguard, Stage } from './part.ts';
import { until } from './until.ts';

const KEYS = Array.from({ length: 15 }, (_, index) => `t${index}`);

export const credentialOf = (cluster: Cluster): string => secretOf(cluster, 'own');
const secretsOf = (cluster: Cluster): string[] => [
  credentialOf(cluster),
  ...KEYS.map((key) => secretOf(cluster, key)),
];

export function declareTokens(
  cluster: Cluster,
  without: readonly Safeguard[],
): Record<'credential' | 'credentialRotation' | 'tokens', object> {
  const rotation = { grace: `${without.includes('grace') ? 0 : GRACE}ms` };
  const grants = [{ policies: ['reader'] }, { roles: ['readers'] }];
  const tokens = KEYS.map((key, index) => [
    key,
    { ...grants[index % 2], rotation, deliver: deliveriesOf(cluster, key) },
  ]);
  return {
    credential: { secret: credentialOf(cluster) },
    credentialRotation: rotation,
    tokens: Object.fromEntries(tokens),
  };
}

/** A sweep in which the 15 minutes that a stray is given have passed. */
async function sweepLater({ manifest, aws: { endpoint } }: Stage): Promise<void> {
  const run = new Run({
    manifest: loadManifest(manifest).manifest,
    log: console,
    timeLimit: 2 * MINUTE,
    clock: { ...systemClock, now: () => Date.now() + 20 * MINUTE },
    aws: { endpoint, region: 'us-east-1', credentials: { accessKeyId: 'soak', secretAccessKey: 'soak' } },
  });
  await sweep(run, { rotator: byCli() }).finally(() => run.close());
}

const listedTokens = z.array(
  z.object({ AccessorID: z.string(), Name: z.string().optional(), Description: z.string().optional() }),
);

/** The accessors of the tokens that were minted for a secret of this account. */
async function mintedIn(stage: Stage, cluster: Cluster): Promise<string[]> {
  return listedTokens
    .parse(await stage[cluster].api('GET', '/v1/acl/tokens'))
    .filter(({ Name, Description }) => (Name ?? Description)?.includes(':123456789012:'))
    .map(({ AccessorID }) => AccessorID);
}

/** T1-T3 and T6: rotations and sweeps on both clusters, beside consumers of the tokens. */
export function tokens(stage: Stage): Part {
  const { aws, functions, without } = stage;
  const work = {
    rotations: 0,
    nomadRotations: 0,
    consulRotations: 0,
    nomadCalls: 0,
    consulCalls: 0,
    sweeps: 0,
    revocations: 0,
  };
  let mints = 0;
  let refusedCalls = 0;

  const accessorIn = (secret: string): string => tokenIn(aws, secret).accessor_id;
  const currentAccessors = (): string[] =>
    declaredTokens(loadManifest(stage.manifest).manifest).map(({ secret }) => accessorIn(secret));
  const published = new Set(currentAccessors());
  const lateCalls: Promise<void>[] = [];

  /** Calls with a token that is current now, and so is promised one grace from now, and no more. */
  async function callAfter(delay: number, cluster: Cluster, token: string): Promise<void> {
    const readAt = Date.now();
    await sleep(delay);
    const answer = await tryToken(stage, cluster, token);
    if (answer === 'outage' || Date.now() - readAt >= GRACE) return;
    work[`${cluster}Calls`]++;
    if (answer === 'refused') refusedCalls++;
  }

  aws.secrets.onEvent = ({ detail }) => {
    const secret = String(detail.name);
    const cluster = CLUSTERS.find((one) => secretsOf(one).includes(secret));
    if (!cluster) return;
    published.add(accessorIn(secret));
    work.rotations++;
    work[`${cluster}Rotations`]++;
    // The unluckiest consumer read the secret just before it changed, and calls as the grace runs out.
    lateCalls.push(callAfter(GRACE - SECOND, cluster, tokenIn(aws, secret, PREVIOUS).secret_id));
  };

  const consume = (cluster: Cluster, dice: Dice): Promise<void> =>
    callAfter(dice.below(GRACE), cluster, tokenIn(aws, dice.pick(secretsOf(cluster))).secret_id);

  async function rotate(cluster: Cluster, dice: Dice): Promise<void> {
    const SecretId = dice.pick(secretsOf(cluster));
    const before = accessorIn(SecretId);
    // Refused while an earlier rotation is incomplete, which starts that one again.
    await (async () => aws.secrets.rotateSecret({ SecretId }))().catch(() => undefined);
    await until(() => accessorIn(SecretId) !== before, 5 * SECOND);
  }

  return {
    work,
    actors: [
      ...CLUSTERS.flatMap((cluster) => [
        { role: `${cluster} consumer`, copies: 20, act: (dice: Dice) => consume(cluster, dice) },
        { role: `${cluster} schedule`, copies: 3, act: (dice: Dice) => rotate(cluster, dice) },
      ]),
      { role: 'sweep', copies: 2, pause: 12, act: () => functions.sweeper.run({}).then(() => work.sweeps++) },
    ],
    onClusterCall({ method, path }) {
      // The worst reply to lose is a new token's, and a short soak cannot leave that to chance.
      if (/^\/v1\/acl\/token(\?|$)/.test(path) && mints++ % 25 === 0) return 'lose';
      const [, revoked] = (method === 'DELETE' && /^\/v1\/acl\/token\/([\w-]+)/.exec(path)) || [];
      if (!revoked) return undefined;
      work.revocations++;
      return without.includes('strays') && !published.has(revoked) ? { status: 200, body: true } : undefined;
    },
    async settle() {
      await aws.secrets.idle();
      aws.secrets.onEvent = undefined;
      await Promise.all(lateCalls);
      // The first restarts what is stuck and repairs deliveries. Only the next revokes what those replaced.
      await sweepLater(stage);
      await aws.secrets.idle();
      await sweepLater(stage);
    },
    async countHarm() {
      const wanted = currentAccessors();
      const minted = (await Promise.all(CLUSTERS.map((cluster) => mintedIn(stage, cluster)))).flat();
      return {
        // A current token that its cluster no longer has would refuse the next consumer.
        refusedCalls: refusedCalls + wanted.filter((accessor) => !minted.includes(accessor)).length,
        leakedTokens: minted.filter((accessor) => !wanted.includes(accessor)).length,
      };
    },
  };
}
