// How a restore gets into a cluster, which also tells what has become of that cluster.

import { StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import type { DeclaredToken } from '../../manifest/declared-tokens.ts';
import { VARIABLES } from '../../manifest/environment.ts';
import type { Reader } from '../../run/run.ts';
import { listMarked, logInAs } from '../../tokens/issuers.ts';
import { findOtherOwner, findRefusal, handMadeTokenIn, tokenShapedIn } from '../../tokens/ownership.ts';
import type { Reference } from '../../values/references.ts';

export type Entrance =
  /** The cluster accepts Steward's credential. */
  | { readonly by: 'credential'; readonly token: Reference }
  /** It accepts only a snapshot's, so it has gone back in time. */
  | { readonly by: 'snapshot'; readonly token: Reference }
  /** It accepts only the token in the shell: it was rebuilt and bootstrapped, or the credential is lost. */
  | { readonly by: 'shell'; readonly token: Reference }
  /** It accepts nothing, as rebuilt servers do. */
  | { readonly by: 'bootstrap'; readonly token?: undefined };

interface Keys {
  readonly saved: readonly Sensitive[];
  readonly exported?: Reference | undefined;
}

export async function findEntrance(
  reader: Reader,
  { cluster, secret }: DeclaredToken,
  { saved, exported }: Keys,
): Promise<Entrance> {
  const current = tokenShapedIn((await reader.secrets.read(secret))?.value);
  const candidates = [
    { by: 'credential', token: current } as const,
    ...saved.map((token) => ({ by: 'snapshot', token }) as const),
    { by: 'shell', token: exported } as const,
  ];
  for (const { by, token } of candidates)
    if (token && (await logInAs(reader, cluster, token))) return { by, token };
  return { by: 'bootstrap' };
}

/** Throws if the cluster may be another one, or if the credential's secret holds what a restore may not replace (R3). */
export async function checkEntrance(
  reader: Reader,
  credential: DeclaredToken,
  entrance: Entrance,
  hasMoved: boolean,
): Promise<void> {
  const { cluster } = credential;
  const listed = entrance.token ? await listMarked(reader, { ...cluster, credential: entrance.token }) : [];
  const [stranger] = listed;
  if (entrance.by === 'shell' && stranger && !listed.some((one) => one.manifest === reader.manifest.name)) {
    throw new StewardError(
      'other-cluster',
      `The cluster that accepts ${VARIABLES[cluster.type].token} has tokens of the manifest ${stranger.manifest} and none of this one, so it does not seem to be ${cluster.name}`,
      { remedy: `Check the address. If it is right, run \`steward init ${cluster.name}\` first.` },
    );
  }

  const secret = await reader.secrets.describe(credential.secret);
  const value = secret && (await reader.secrets.read(secret.arn))?.value;
  if (!secret || !value) return;
  const refusal = await (hasMoved ? findOtherOwner : findRefusal)(reader, {
    token: credential,
    secret,
    value,
    listed,
  });
  // Rebuilt servers cannot vouch for the token that a person gave Steward.
  if (!refusal || (refusal.code === 'foreign-secret' && handMadeTokenIn(value))) return;
  if (refusal.code !== 'other-cluster') throw refusal;
  throw new StewardError(
    'other-cluster',
    `Nothing shows that the servers at ${cluster.via ?? cluster.address} are those of ${cluster.name}`,
    { remedy: 'Check the address and the tunnel. If they are right, pass --moved.' },
  );
}
