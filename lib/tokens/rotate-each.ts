import { StewardError } from '../core/errors.ts';
import type { Failure } from '../core/failure.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { takeCensus } from './census.ts';
import { provePublished } from './current.ts';
import { revokeOlder, type Revocation } from './revocation.ts';
import { rotateHere, rotateThroughAws, secretOf } from './rotate.ts';

export interface RotateOptions {
  /** Make a secret that is missing. */
  readonly create?: boolean | undefined;
  /** Skip the grace. */
  readonly revokeOld?: boolean | undefined;
  /** For the sweep's function, whose role cannot write a value. */
  readonly throughAwsOnly?: boolean | undefined;
}

export interface RotateSummary {
  readonly rotated: string[];
  readonly revoked: Revocation[];
  readonly failures: Failure[];
}

async function rotate(
  run: Run,
  token: DeclaredToken,
  { create, throughAwsOnly }: RotateOptions,
): Promise<string> {
  const secret = await secretOf(run, token, create && !token.isCredential);
  if (secret.hasRotationFunction) return rotateThroughAws(run, secret);
  if (!throughAwsOnly) return rotateHere(run, token, secret);
  throw new StewardError('rotation-off', `Rotation is turned off for ${secret.name}`, {
    remedy: 'Turn it on again with the rotate-token function, or redeploy.',
  });
}

async function revokeWithoutGrace(
  run: Run,
  rotations: readonly { token: DeclaredToken; version: string }[],
): Promise<Omit<RotateSummary, 'rotated'>> {
  const census = await takeCensus(
    run,
    [],
    rotations.map(({ token }) => token),
  );
  const { results, failures } = await attemptEach(
    run,
    rotations.filter(({ token }) => census.covers(token)),
    ({ token }) => subjectOfToken(token),
    async ({ token, version }) => {
      const current = await provePublished(run, token, version);
      return revokeOlder(run, token, current, census.bySecretName.get(current.secret.name) ?? []);
    },
  );
  return { revoked: results.flat(), failures: [...census.failures, ...failures] };
}

/** Rotates tokens side by side, and waits for each. */
export async function rotateEach(
  run: Run,
  tokens: readonly DeclaredToken[],
  options: RotateOptions = {},
): Promise<RotateSummary> {
  const summary: RotateSummary = { rotated: [], revoked: [], failures: [] };
  let done = 0;
  // Credentials go last: this run acts as the old ones, which `revokeOld` takes away.
  for (const isCredential of [false, true]) {
    const { results, failures } = await attemptEach(
      run,
      tokens.filter((token) => token.isCredential === isCredential),
      subjectOfToken,
      async (token) => {
        const version = await rotate(run, token, options).finally(() =>
          run.log.progress?.('Rotating', ++done, tokens.length),
        );
        return { token, version };
      },
    );
    const revocations = await revokeWithoutGrace(run, options.revokeOld ? results : []);
    summary.rotated.push(...results.map(({ token }) => token.id));
    summary.revoked.push(...revocations.revoked);
    summary.failures.push(...failures, ...revocations.failures);
  }
  return summary;
}
