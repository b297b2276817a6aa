/**
 * The half of a restore that replaces the cluster's state. First the credential's secret gets a token that no snapshot
 * holds. The snapshot's arrival ends that token, which tells any later run that it has arrived, and keeps the deployed
 * functions out until the restore has looked at what came back.
 */

import { randomUUID } from 'node:crypto';
import { SECOND } from '../../core/clock.ts';
import { codeOf, hasCode, messageOf, StewardError } from '../../core/errors.ts';
import { whileWaiting } from '../../core/log.ts';
import { poll } from '../../core/retry.ts';
import { credentialToken } from '../../manifest/declared-tokens.ts';
import type { Run } from '../../run/run.ts';
import { bootstrap } from '../../tokens/credential/bootstrap.ts';
import type { VerifiedVersion } from '../../tokens/current.ts';
import { directoryOf } from '../../tokens/directory.ts';
import { revoke } from '../../tokens/issuers.ts';
import { PendingVersion } from '../../tokens/rotation/pending-version.ts';
import { ensureSecret } from '../../tokens/secret.ts';
import type { Reference } from '../../values/references.ts';
import { saveSnapshot } from '../save.ts';
import { sendSnapshot } from '../send.ts';
import { findEntrance } from './entrance.ts';
import type { RestorePlan } from './plan.ts';
import { writeRecord, type RestoreRecord } from './record.ts';
import { tokensBefore } from './revival-rules.ts';
import { requireNoRival } from './rivals.ts';

/** A server may go on loading a snapshot after the connection has broken. */
const ARRIVAL_PATIENCE = 10 * SECOND;

async function replaceCredential(run: Run, plan: RestorePlan, actor: Reference): Promise<VerifiedVersion> {
  const cluster = { ...plan.credential.cluster, credential: actor };
  const token = credentialToken(cluster, plan.credential.secret);
  const pending = new PendingVersion(run, token, await ensureSecret(run, token), randomUUID());
  // The plan has judged what the secret holds.
  await pending.check(() => Promise.resolve(undefined));
  const stored = await pending.create();
  const verified = await pending.test(stored);
  // With a working one, the functions would fill rebuilt servers with empty volumes, and save a snapshot of that.
  const mayBeRebuilt = plan.entrance.by === 'bootstrap' || plan.entrance.by === 'shell';
  if (mayBeRebuilt) await revoke(run, cluster, verified.token);
  await pending.publish(stored);
  run.references.forget();
  return verified;
}

async function listTokens(run: Run, plan: RestorePlan): Promise<RestoreRecord['tokens']> {
  const { credential, entrance, unfinished } = plan;
  // Otherwise the cluster has lost its tokens, or someone else's restore has revived some.
  const isKnown = entrance.by === 'credential' || (entrance.by === 'snapshot' && unfinished !== undefined);
  if (!isKnown) return undefined;
  const directory = await directoryOf(run, credential.cluster);
  const present = await directory.list(({ accessor, createdAt, retiredAt }) => ({
    accessor,
    createdAt,
    retiredAt,
  }));
  return tokensBefore(present, unfinished);
}

async function send(run: Run, plan: RestorePlan, actor: Reference): Promise<void> {
  const { credential, store, snapshot, saved } = plan;
  const { cluster } = credential;
  const hasArrived = async (): Promise<boolean> =>
    (await findEntrance(run, credential, { saved: [saved] })).by === 'snapshot';
  try {
    await sendSnapshot(await run.connect(cluster, actor), cluster.type, store, snapshot);
  } catch (error) {
    if (await poll(run, ARRIVAL_PATIENCE, () => hasArrived().catch(() => false))) return;
    if (hasCode(error, 'denied')) throw error;
    throw new StewardError(codeOf(error), messageOf(error), {
      remedy: 'The next run finds out whether the snapshot arrived, and sends it only if it did not.',
    });
  }
}

export async function replaceState(run: Run, plan: RestorePlan): Promise<RestoreRecord> {
  const { credential, store, snapshot, entrance } = plan;
  const { cluster } = credential;
  const entering =
    entrance.token ??
    (await bootstrap(run, cluster, await ensureSecret(run, credential), 'run the restore again'));
  const minted = await replaceCredential(run, plan, entering);
  const actor = entrance.by === 'credential' || entrance.by === 'snapshot' ? minted.value : entering;

  const present =
    entrance.token && (await saveSnapshot(run, { ...cluster, credential: actor }, store, 'before-restore'));
  if (present) run.log.info(`Saved the present state of ${cluster.name} as ${present.id}.`);
  const record: RestoreRecord = {
    format: 1,
    snapshot: snapshot.id,
    stage: 'sending',
    began: minted.token.createdAt,
    replaced: present ? present.id : undefined,
    tokens: await listTokens(run, plan),
  };
  await requireNoRival(plan);
  // To stop after this would leave revoked tokens alive, and the consumers' dead.
  run.commit();
  await writeRecord(store, record);
  await whileWaiting(run.log, `${cluster.name} to load the snapshot`, () => send(run, plan, actor));
  return record;
}
