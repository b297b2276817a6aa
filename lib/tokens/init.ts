import { randomUUID } from 'node:crypto';
import type { Secret } from '../clients/aws/secrets.ts';
import { bootstrapNomad } from '../clients/nomad/tokens.ts';
import { digest } from '../core/digest.ts';
import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { ownSecretOf, type Cluster } from '../manifest/cluster.ts';
import { credentialToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import type { Reference } from '../values/references.ts';
import { adviceOnHandMadeToken } from './credential.ts';
import { verifyCurrent, verifyPublished } from './current.ts';
import { issuerOf, listMarked } from './issuers.ts';
import { revokeOlder } from './revocation.ts';
import { rotateInProcess } from './rotate.ts';
import { secretOf } from './secret.ts';

/** Labels the version that holds a bootstrap token, from before it is sent until it is revoked. */
const BOOTSTRAP = 'STEWARD_BOOTSTRAP';

export interface InitOptions {
  readonly bootstrap: boolean;
  /** A person's management token. Without it, the one in the secret is used. */
  readonly token: Reference | undefined;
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
  if (await (await issuerOf(run, cluster, token)).self()) return token;
  throw new StewardError('already-bootstrapped', `${cluster.name} was bootstrapped by someone else`, {
    remedy: 'Set NOMAD_TOKEN to a management token, and run `steward init` without --bootstrap.',
  });
}

async function revokeBootstrapToken(
  run: Run,
  cluster: Cluster,
  { arn, labels }: Secret,
  as: Sensitive,
): Promise<void> {
  const version = labels.get(BOOTSTRAP);
  const stored = version && (await run.secrets.read(arn, version));
  if (!stored) return;
  const token = await (await issuerOf(run, cluster, stored.value)).self();
  if (token) await (await issuerOf(run, cluster, as)).revoke(token);
  await run.secrets.moveLabel(arn, BOOTSTRAP, { from: version });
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
  const before = await secretOf(run, token, true);
  const minted = typeof (await verifyCurrent(run, token, before)) === 'string';
  let version = before.current;
  if (minted) {
    const credential = options.bootstrap
      ? await bootstrap(run, cluster, before)
      : (options.token ?? cluster.credential);
    // The secret is described again, since a bootstrap token becomes current in an empty one.
    version = await rotateInProcess(
      run,
      credentialToken({ ...cluster, credential }, name),
      await secretOf(run, token),
    );
  }

  const { secret, verified } = await verifyPublished(run, token, version);
  // Earlier attempts may have left management tokens that never expire. The sweep revokes them only under `credentialRotation`.
  if (minted || !cluster.credentialRotation)
    await revokeOlder(run, token, { secret, verified }, await listMarked(run, cluster, {}, verified.value));
  await revokeBootstrapToken(run, cluster, secret, verified.value);
  const warnings = minted && options.token && !options.bootstrap ? [adviceOnHandMadeToken(cluster)] : [];
  return { cluster: cluster.name, secretArn: secret.arn, minted, warnings };
}
