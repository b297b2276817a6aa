import { STALE_READ_PATIENCE, type Secret } from '../../clients/aws/secrets.ts';
import { SECOND } from '../../core/clock.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import { poll } from '../../core/retry.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { ownSecretOf, type Cluster } from '../../manifest/cluster.ts';
import { credentialToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { VARIABLES } from '../../manifest/environment.ts';
import type { Run } from '../../run/run.ts';
import type { Reference } from '../../values/references.ts';
import { holdsNothing, PLACEHOLDER } from '../../values/stored-token.ts';
import { readCurrent, verifyCurrent, verifyPublished, type VerifiedVersion } from '../current.ts';
import { listMarked, logInAs } from '../issuers.ts';
import { findRefusal, handMadeTokenIn, isLeftToInit, tokenShapedIn } from '../ownership.ts';
import { revokeWithoutGrace } from '../revocation.ts';
import { byCli, rotateInProcess, type Rotated } from '../rotation/rotators.ts';
import { ensureSecret, isArn, secretOf } from '../secret.ts';
import { adviceOnHandMadeToken } from '../survivors.ts';
import { bootstrap, endBootstrap, revokeBootstrapToken } from './bootstrap.ts';

/** How a bootstrap fails when one beside it has won, and has revoked their token and what was minted with it. */
const LOST_RACE = ['already-bootstrapped', 'denied', 'abandoned', 'superseded'] as const;
/** On a Consul that picks its own token, the winner may have only just begun. */
const WINNER_PATIENCE = 5 * SECOND;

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

/** `version` holds a working credential. */
interface Minted {
  readonly version: string;
  readonly warnings: string[];
}

const mintAs = (
  run: Run,
  { cluster, secret: name }: DeclaredToken,
  secret: Secret,
  credential: Reference,
  { overwrite }: InitOptions,
): Promise<Rotated> =>
  rotateInProcess(run, credentialToken({ ...cluster, credential }, name), secret, byCli(overwrite));

/** The first version of an empty secret becomes current, which a bootstrap token must not. */
async function withValue(run: Run, token: DeclaredToken, secret: Secret): Promise<Secret> {
  if (secret.current) return secret;
  await run.secrets.replace(secret.arn, undefined, new Sensitive(PLACEHOLDER));
  const filled = await poll(run, STALE_READ_PATIENCE, async () => {
    const seen = await secretOf(run, token);
    return seen.current !== undefined && seen;
  });
  if (filled) return filled;
  throw new StewardError('stale-read', `${secret.name} cannot be read yet`, { remedy: 'Run it again.' });
}

async function mintByBootstrap(
  run: Run,
  token: DeclaredToken,
  before: Secret,
  options: InitOptions,
): Promise<Minted> {
  if (!options.overwrite) await checkBeforeBootstrap(run, token, before);
  const secret = await withValue(run, token, before);
  try {
    const first = await bootstrap(run, token.cluster, secret);
    return { version: (await mintAs(run, token, secret, first, options)).version, warnings: [] };
  } catch (error) {
    if (!LOST_RACE.some((code) => hasCode(error, code))) throw error;
    const published = await poll(run, WINNER_PATIENCE, async () => {
      const found = await verifyCurrent(run, token, secret);
      return typeof found === 'object' && found.version !== before.current && found;
    });
    if (!published) throw error;
    return { version: published.version, warnings: [] };
  }
}

const noWayIn = ({ name, type }: Cluster): StewardError =>
  new StewardError('incomplete', `Steward has no token of ${name} to mint its credential with`, {
    remedy: `Set ${VARIABLES[type].token} to a management token or, if the cluster is new, pass --bootstrap.`,
  });

async function mintWithToken(
  run: Run,
  token: DeclaredToken,
  secret: Secret,
  options: InitOptions,
): Promise<Minted> {
  const { cluster } = token;
  const atHand = options.token ?? cluster.credential;
  const revived = await findRevived(run, cluster, secret, atHand);
  const credential = revived ?? atHand;
  const isEmpty = !revived && !options.token && holdsNothing(await readCurrent(run, secret));
  if (!credential || isEmpty) throw noWayIn(cluster);
  const { version } = await mintAs(run, token, secret, credential, options);
  if (!revived) return { version, warnings: options.token ? [adviceOnHandMadeToken(cluster)] : [] };
  const warning = `${cluster.name} refused its credential and accepted the one before it, as after a snapshot is restored. Run \`steward apply\`, which replaces what was lost.`;
  return { version, warnings: [warning] };
}

/** Revokes what led to the credential in `version`: a bootstrap token, and what earlier attempts minted. */
export async function tidyUp(run: Run, token: DeclaredToken, version: string, isNew: boolean): Promise<void> {
  const { secret, verified } = await verifyPublished(run, token, version);
  const asSteward = { ...token.cluster, credential: verified.value };
  // First, so that a run beside this one can mint nothing that the list would miss.
  await revokeBootstrapToken(run, asSteward, secret);
  // A credential that its schedule has replaced keeps its grace.
  const isRotated = typeof asSteward.credentialRotation === 'object' || secret.hasRotationFunction;
  if (isNew || !isRotated) {
    const left = (await listMarked(run, asSteward)).filter((one) => isLeftToInit(run, one, verified.token));
    for (const step of revokeWithoutGrace(run, token, { secret, verified }, left)) await step.write(run);
  }
  await endBootstrap(run, secret);
}

/** Mints Steward's own credential into its secret. It can be run again from wherever it stopped. */
export async function initialise(run: Run, cluster: Cluster, options: InitOptions): Promise<InitSummary> {
  const name = ownSecretOf(cluster.credential);
  if (!name) {
    throw new StewardError('no-secret', `The credential of ${cluster.name} has no secret of its own`, {
      remedy: 'Give it `credential: { secret: NAME }`, with no `field`.',
    });
  }
  const token = credentialToken(cluster, name);
  const hasWayIn = options.bootstrap || options.token !== undefined;
  if (!hasWayIn && !isArn(token) && !(await run.secrets.describe(name))) throw noWayIn(cluster);

  const secret = await ensureSecret(run, token);
  const found = await verifyCurrent(run, token, secret);
  const isKept = typeof found === 'object' && (await keepsAsCredential(run, cluster, found, options));
  const mint = options.bootstrap ? mintByBootstrap : mintWithToken;
  const { version, warnings } = isKept
    ? { version: found.version, warnings: [] }
    : await mint(run, token, secret, options);
  await tidyUp(run, token, version, !isKept);
  return { cluster: cluster.name, secretArn: secret.arn, minted: !isKept, warnings };
}
