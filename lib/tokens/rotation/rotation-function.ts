import type { RotationEvent } from '../../../events/rotation.ts';
import { refersTo, secretNameOf } from '../../clients/aws/secret-arn.ts';
import { STALE_READ_PATIENCE, type Secret, type SecretVersion } from '../../clients/aws/secrets.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { poll } from '../../core/retry.ts';
import { declaredTokens, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { select } from '../../manifest/selection.ts';
import type { Run } from '../../run/run.ts';
import { listMarked, tenancyOf } from '../issuers.ts';
import { versionDigest } from '../marker.ts';
import { findOtherOwner } from '../ownership.ts';
import { announceFailure, deliverPublished, PendingVersion } from './pending-version.ts';

async function describeWithVersion(run: Run, id: string, version: string): Promise<Secret> {
  const found = await poll(run, STALE_READ_PATIENCE, async () => {
    const secret = await run.secrets.describe(id);
    return (secret?.pending === version || secret?.current === version) && secret;
  });
  if (found) return found;
  throw new StewardError('superseded', `Version ${version} of ${id} is neither pending nor current`, {
    remedy: 'This rotation was given up; the next one starts afresh.',
  });
}

/** The last step returns the token that it has published. */
async function perform(run: Run, token: DeclaredToken, event: RotationEvent): Promise<SecretVersion | void> {
  const { Step: step, ClientRequestToken: version } = event;
  // A token works from the moment it is minted, so there is nothing to set.
  if (step === 'setSecret') return;
  const secret = await describeWithVersion(run, event.SecretId, version);
  const pending = new PendingVersion(run, token, secret, version);
  const isPublished = secret.current === version;

  if (step === 'finishSecret') {
    const stored = await pending.read();
    if (!isPublished) await pending.publish(stored);
    pending.announce(stored);
    return { arn: secret.arn, version, value: stored.secret_id };
  }
  if (isPublished) return;
  if (step === 'createSecret') {
    await pending.check(findOtherOwner);
    if (!(await run.secrets.read(secret.arn, version))) await pending.create(event.RotationToken);
    return;
  }

  const stored = await pending.read().catch(async (error: unknown) => {
    // `RotateImmediately: false` runs this step alone, on a version that nothing was minted for. Listing tests the
    // credential, and tells that case from a token which a stale read hides.
    if (!hasCode(error, 'no-token')) throw error;
    const tokens = await listMarked(run, token.cluster, tenancyOf(token));
    if (tokens.some((listed) => listed.version === versionDigest(version))) throw error;
  });
  // That version may instead be a copy of the current one, which `publish` would refuse.
  if (stored && stored.replaces === (secret.current ?? null)) await pending.test(stored);
}

/** One of the four steps of Secrets Manager's rotation. */
export async function runRotationStep(run: Run, event: RotationEvent): Promise<void> {
  const tokens = declaredTokens(run.manifest);
  const token =
    tokens.find(({ secret }) => refersTo(secret, event.SecretId)) ??
    select('token with the secret', secretNameOf(event.SecretId), tokens, ({ secret }) =>
      secretNameOf(secret),
    );
  const published = await perform(run, token, event).catch((error: unknown) => {
    announceFailure(run, token, event.SecretId, event.Step, error);
    throw error;
  });
  // A failure here has Secrets Manager repeat the step, which is the quickest retry that there is.
  if (published) await deliverPublished(run, token, published);
}
