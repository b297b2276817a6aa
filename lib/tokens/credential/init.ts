import { randomUUID } from 'node:crypto';
import { type Secret } from '../../clients/aws/secrets.ts';
import { bootstrapNomad } from '../../clients/nomad/tokens.ts';
import { digest } from '../../core/digest.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { ownSecretOf, type Cluster } from '../../manifest/cluster.ts';
import { credentialToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import type { Run } from '../../run/run.ts';
import type { Reference } from '../../values/references.ts';
import { readCurrent, verifyCurrent, verifyPublished, type VerifiedVersion } from '../current.ts';
import { listMarked, logInAs, revoke } from '../issuers.ts';
import { findRefusal, handMadeTokenIn, isLeftToInit, tokenShapedIn } from '../ownership.ts';
import { revokeWithoutGrace } from '../revocation.ts';
import { byCli, rotateInProcess } from '../rotation/rotators.ts';
import { ensureSecret, secretOf } from '../secret.ts';
import { adviceOnHandMadeToken } from '../survivors.ts';

/** Labels the version that holds a bootstrap token, from before it is sent until it is revoked. */
export const BOOTSTRAP = 'STEWARD_BOOTSTRAP';

export interface InitOptions {
  readonly bootstrap: boolean;
  /** A person's management token. Without it, the one in the secret is used. */
  readonly token: Reference | undefined;
  readonly overwrite?: boolean | undefined;
}

export interface InitSummary {
  readonly cluster: string;
  readonly secretArn: string;
  /** False if the secret already held a working credential of Steward's. */
  readonly minted: boolean;
  readonly warnings: string[];
}

/** Nomad shows a bootstrap token once, so Steward chooses it, and stores it before it is sent. */
async function bootstrap(run: Run, cluster: Cluster, { arn, current, labels }: Secret): Promise<Sensitive> {
  // Runs that start from the same state agree on the version, and so on the token.
  const version = labels.get(BOOTSTRAP) ?? digest([BOOTSTRAP, arn, current], 32);
  const fresh = new Sensitive(randomUUID());
  const isFresh = await run.secrets.put({ arn, version, value: fresh }, BOOTSTRAP);
  const token = isFresh ? fresh : (await run.secrets.read(arn, version))?.value;
  if (!token)
    throw new StewardError('stale-read', 'The stored bootstrap token cannot be read yet', {
      remedy: 'Run it again.',
    });

  await bootstrapNomad(await run.connect(cluster, null), token);
  if (await logInAs(run, cluster, token)) return token;
  throw new StewardError('already-bootstrapped', `${cluster.name} was bootstrapped by someone else`, {
    remedy: 'Set NOMAD_TOKEN to a management token, and run `steward init` without --bootstrap.',
  });
}

async function revokeBootstrapToken(run: Run, cluster: Cluster, { arn, labels }: Secret): Promise<void> {
  const version = labels.get(BOOTSTRAP);
  const stored = version && (await run.secrets.read(arn, version));
  if (!stored) return;
  const token = await logInAs(run, cluster, stored.value);
  if (token) await revoke(run, cluster, token);
  await run.secrets.moveLabel(arn, BOOTSTRAP, { from: version });
}

/** A bootstrap writes to the secret and the cluster, so a refusal must come before it. */
async function checkBeforeBootstrap(run: Run, token: DeclaredToken, secret: Secret): Promise<void> {
  const value = await readCurrent(run, secret);
  // A bare token may be that of a bootstrap which was cut short. The rotation checks it once the cluster can tell.
  if (handMadeTokenIn(value)) return;
  const refusal = await findRefusal(run, { token, secret, value, listed: [] });
  if (refusal) throw refusal;
}

/** The secret's previous token, if it works where the one at hand does not, as after a snapshot was restored (O6). */
async function findRevived(
  run: Run,
  cluster: Cluster,
  { arn, previous: version }: Secret,
  atHand: Reference | undefined,
): Promise<Sensitive | undefined> {
  if (!version || (atHand && (await logInAs(run, cluster, atHand).catch(() => undefined)))) return undefined;
  const previous = tokenShapedIn((await run.secrets.read(arn, version))?.value);
  return previous && (await logInAs(run, cluster, previous)) ? previous : undefined;
}

/** A token of Steward's that cannot manage tokens is some consumer's, who must not be handed a management token unasked. */
async function keepsAsCredential(
  run: Run,
  cluster: Cluster,
  { token, value }: VerifiedVersion,
  { overwrite }: InitOptions,
): Promise<boolean> {
  try {
    await listMarked(run, { ...cluster, credential: value });
    return true;
  } catch (error) {
    if (!hasCode(error, 'denied')) throw error;
  }
  if (overwrite) return false;
  throw new StewardError(
    'foreign-secret',
    `${token.secret.name} holds a token of the manifest ${token.manifest} that cannot manage ${cluster.name}, and was left as it is`,
    {
      remedy:
        'Give the credential a secret of its own. If nothing needs that value, export a management token and pass --overwrite.',
    },
  );
}

/** Mints Steward's own credential into its secret. It can be run again from wherever it stopped. */
export async function initialise(run: Run, cluster: Cluster, options: InitOptions): Promise<InitSummary> {
  const name = ownSecretOf(cluster.credential);
  if (!name) {
    throw new StewardError('no-secret', `The credential of ${cluster.name} has no secret of its own`, {
      remedy: 'Give it `credential: { secret: NAME }`, with no `field`.',
    });
  }
  if (options.bootstrap && cluster.type !== 'nomad') {
    throw new StewardError('unsupported', '--bootstrap is for Nomad', {
      remedy:
        'Run `consul acl bootstrap`, set CONSUL_HTTP_TOKEN to its token, and run `steward init` without it.',
    });
  }

  const token = credentialToken(cluster, name);
  const before = await ensureSecret(run, token);
  const found = await verifyCurrent(run, token, before);
  const minted = typeof found === 'string' || !(await keepsAsCredential(run, cluster, found, options));
  const warnings: string[] = [];
  let version = before.current;
  if (minted) {
    let credential = options.token ?? cluster.credential;
    if (options.bootstrap) {
      if (!options.overwrite) await checkBeforeBootstrap(run, token, before);
      credential = await bootstrap(run, cluster, before);
    } else {
      const revived = await findRevived(run, cluster, before, credential);
      if (revived)
        warnings.push(
          `${cluster.name} refused its credential and accepted the one before it, as after a snapshot is restored. Run \`steward apply\`, which replaces what was lost.`,
        );
      else if (options.token) warnings.push(adviceOnHandMadeToken(cluster));
      credential = revived ?? credential;
    }
    // The secret is described again, since a bootstrap token becomes current in an empty one.
    const secret = await secretOf(run, token);
    const asPerson = credentialToken({ ...cluster, credential }, name);
    ({ version } = await rotateInProcess(run, asPerson, secret, byCli(options.overwrite)));
  }

  const { secret, verified } = await verifyPublished(run, token, version);
  const asSteward = { ...cluster, credential: verified.value };
  // Earlier attempts may have left management tokens that never expire. One that was replaced has its grace.
  const isRotated = typeof cluster.credentialRotation === 'object' || secret.hasRotationFunction;
  if (minted || !isRotated) {
    const left = (await listMarked(run, asSteward)).filter((one) => isLeftToInit(run, one, verified.token));
    for (const step of revokeWithoutGrace(run, token, { secret, verified }, left)) await step.write(run);
  }
  await revokeBootstrapToken(run, asSteward, secret);
  return { cluster: cluster.name, secretArn: secret.arn, minted, warnings };
}
