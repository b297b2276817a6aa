import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { MINUTE, SECOND, systemClock } from '../../lib/core/clock.ts';
import { messageOf } from '../../lib/core/errors.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { Run } from '../../lib/run/run.ts';
import { sweep } from '../../lib/tokens/sweep.ts';
import { startNomad, type Nomad } from '../../sandbox/agents/nomad.ts';
import { startAws, type Aws } from '../../sandbox/aws/stand-in.ts';
import { deployFunction, deployRotation } from '../../sandbox/deployment.ts';
import { startProxy, type Proxy } from '../../test/support/proxy.ts';
import { Dice } from './dice.ts';
import {
  countDuplicates,
  drift,
  GRACE,
  manifestFor,
  NAME,
  plantForeigners,
  storedToken,
  TENANTS,
  TOKENS,
} from './estate.ts';
import { Faults } from './faults.ts';

export interface SoakOptions {
  readonly seed: number;
  readonly rotations: number;
  /** It stops here even if it has not done that many. */
  readonly timeLimit: number;
  /** Takes a safeguard away, to show that the soak notices. */
  readonly without?: 'grace' | 'strays' | undefined;
}

export interface SoakReport {
  readonly work: Record<
    'rotations' | 'revocations' | 'consumerCalls' | 'sweeps' | 'syncs' | 'volumeEvents',
    number
  >;
  readonly faults: Faults['counts'];
  /** Each must be zero. Twin binding rules count with the volumes. */
  readonly harm: Record<
    'refusedCalls' | 'leakedTokens' | 'foreignTouched' | 'duplicateVolumes' | 'missingVolumes',
    number
  >;
}

interface Stage {
  readonly nomad: Nomad;
  readonly aws: Aws;
  readonly toNomad: Proxy;
  readonly toAws: Proxy;
}

const SECRETS = TOKENS.map((key) => `${NAME}/apps/${key}`);
const listedTokens = z.array(z.object({ AccessorID: z.string(), Name: z.string() }));

/** A sweep in which the 15 minutes that a stray is given have passed. */
async function sweepLater(source: object, { endpoint }: Aws): Promise<void> {
  const run = new Run({
    manifest: loadManifest(source).manifest,
    log: console,
    timeLimit: 2 * MINUTE,
    clock: { ...systemClock, now: () => Date.now() + 20 * MINUTE },
    aws: { endpoint, region: 'us-east-1', credentials: { accessKeyId: 'soak', secretAccessKey: 'soak' } },
  });
  await sweep(run).finally(() => run.close());
}

async function perform({ nomad, aws, toNomad, toAws }: Stage, options: SoakOptions): Promise<SoakReport> {
  const { seed, without } = options;
  const manifest = manifestFor(toNomad.address, without === 'grace' ? 0 : GRACE);
  const faults = new Faults(new Dice(seed, 'faults'));
  const work = { rotations: 0, revocations: 0, consumerCalls: 0, sweeps: 0, syncs: 0, volumeEvents: 0 };
  const [published, requested] = [new Set<string>(), new Set<string>()];
  const current = (SecretId: string): z.output<typeof storedToken> | undefined =>
    storedToken.safeParse(JSON.parse(aws.secrets.getSecretValue({ SecretId }).SecretString)).data;
  let refusedCalls = 0;

  toAws.onCall = () => faults.onTheWire();
  toNomad.onCall = ({ method, path }) => {
    const [, revoked] = (method === 'DELETE' && /^\/v1\/acl\/token\/(.+)/.exec(path)) || [];
    if (revoked && without === 'strays' && !published.has(revoked)) return { status: 200, body: '' };
    if (revoked) work.revocations++;
    return faults.onTheWire();
  };
  aws.intercept = (call) => {
    const answer = faults.inAws(aws, call);
    if (!call.action.endsWith('UpdateSecretVersionStage') || call.input.VersionStage !== 'AWSCURRENT')
      return answer;
    const moved = aws.secrets.perform('UpdateSecretVersionStage', call.input);
    published.add(current(call.resource)?.accessor_id ?? '');
    return moved;
  };

  const settings = { environment: { AWS_ENDPOINT_URL: toAws.address } };
  aws.secrets.createSecret({ Name: 'credential', SecretString: nomad.token });
  const syncer = deployFunction(aws, manifest, 'sync-acl', settings);
  await syncer.invoke({});
  const countTouched = await plantForeigners(nomad);
  const rotator = await deployRotation(aws, manifest, settings);
  const sweeper = deployFunction(aws, manifest, 'sweep-tokens', settings);
  const provisioner = deployFunction(aws, manifest, 'provision-volumes', settings);
  const request = (id: string): object => ({
    'detail-type': 'Volume Requested',
    detail: { steward: NAME, cluster: 'apps', volume: 'tenant', id },
  });

  const [first, end] = [published.size, Date.now() + options.timeLimit];
  const isOver = (): boolean => published.size - first >= options.rotations || Date.now() > end;
  /** Runs `copies` of an actor until the soak is over, each pausing for about `pause` before every act. */
  const actors = (
    role: string,
    copies: number,
    pause: number,
    act: (dice: Dice) => Promise<unknown>,
  ): Promise<void>[] =>
    Array.from({ length: copies }, async (_, copy) => {
      const dice = new Dice(seed, role, copy);
      for (let due = Date.now() + dice.below(pause); !isOver(); await sleep(10)) {
        if (Date.now() < due) continue;
        await act(dice);
        due = Date.now() + dice.below(2 * pause);
      }
    });

  async function consume(dice: Dice): Promise<void> {
    const [held, readAt] = [current(dice.pick(SECRETS)), Date.now()];
    await sleep(dice.below(GRACE));
    const isRefused = await nomad.api('GET', '/v1/nodes', undefined, held?.secret_id ?? '').then(
      () => false,
      (error: unknown) => /: 403 |token (expired|not found)/.test(messageOf(error)),
    );
    // It was current when it was read, so it is promised one grace from then, and no more.
    if (Date.now() - readAt >= GRACE) return;
    work.consumerCalls++;
    if (isRefused) refusedCalls++;
  }

  async function rotate(dice: Dice): Promise<void> {
    const SecretId = dice.pick([...SECRETS, 'credential']);
    const version = (): string => aws.secrets.getSecretValue({ SecretId }).VersionId;
    const [before, patience] = [version(), Date.now() + 5 * SECOND];
    // Refused while an earlier rotation is incomplete, which starts that one again.
    await (async () => aws.secrets.rotateSecret({ SecretId }))().catch(() => undefined);
    while (version() === before && Date.now() < patience) await sleep(10);
  }

  function sendVolumeEvent(dice: Dice): Promise<unknown> {
    work.volumeEvents++;
    const id = dice.pick(TENANTS);
    const terminated = {
      'detail-type': 'EC2 Instance Terminate Successful',
      detail: { EC2InstanceId: 'i-0' },
    };
    const event = dice.pick([{}, terminated, id, id]);
    if (event === id) requested.add(id);
    return provisioner.run(event === id ? request(id) : event);
  }

  faults.isOn = true;
  await Promise.all([
    ...actors('consumer', 40, 0, consume),
    ...actors('schedule', 4, 0, rotate),
    ...actors('sweep', 2, SECOND, () => sweeper.run({}).then(() => work.sweeps++)),
    ...actors('sync', 2, 2 * SECOND, () => syncer.run({}).then(() => work.syncs++)),
    ...actors('drift', 1, 3 * SECOND, (dice) => drift(nomad, String(dice.below(1))).catch(() => undefined)),
    ...actors('volumes', 3, SECOND, sendVolumeEvent),
    ...actors('leader', 1, 10 * SECOND, () => faults.killLeader(nomad)),
    ...actors('crash', 1, 3 * SECOND, (dice) =>
      dice
        .pick([rotator, rotator, sweeper, syncer, provisioner])
        .kill()
        .then(() => faults.counts.killedHandlers++),
    ),
  ]);
  faults.isOn = false;
  await aws.secrets.idle();
  work.rotations = published.size - first;

  // As the queue and the schedules would, after the storm. The first sweep restarts what is stuck.
  await Promise.all([
    syncer.run({}),
    ...[{}, ...[...requested].map(request)].map((event) => provisioner.run(event)),
  ]);
  await sweepLater(manifest, aws);
  await sweepLater(manifest, aws);

  const wanted = new Set([...SECRETS, 'credential'].map((secret) => current(secret)?.accessor_id));
  const ours = listedTokens
    .parse(await nomad.api('GET', '/v1/acl/tokens'))
    .filter(({ Name }) => Name.includes(':123456789012:'));
  const leakedTokens = ours.filter(({ AccessorID }) => !wanted.has(AccessorID)).length;
  const { duplicates, missing } = await countDuplicates(nomad, requested);
  return {
    work,
    faults: faults.counts,
    harm: {
      // A current token that the cluster no longer has would refuse the next consumer.
      refusedCalls: refusedCalls + wanted.size - (ours.length - leakedTokens),
      leakedTokens,
      foreignTouched: await countTouched(),
      duplicateVolumes: duplicates,
      missingVolumes: missing,
    },
  };
}

/** Runs every function but the drain at once against three Nomad servers, while everything around them fails. */
export async function soak(options: SoakOptions): Promise<SoakReport> {
  // A soak rotates each secret far more often than a schedule would.
  const [nomad, aws] = await Promise.all([
    startNomad({ servers: 3, clients: 3 }),
    startAws({ conditions: { versionQuota: Infinity } }),
  ]);
  const balancer = new Dice(options.seed, 'balancer');
  const [toNomad, toAws] = await Promise.all([
    startProxy(() => balancer.pick(nomad.servers).address),
    startProxy(aws.endpoint),
  ]);
  try {
    return await perform({ nomad, aws, toNomad, toAws }, options);
  } finally {
    await aws.stop();
    await Promise.all([nomad.stop(), toNomad.stop(), toAws.stop()]);
  }
}
