// What becomes of a cluster's tokens when Steward leaves it.

import type { Cluster } from '../manifest/cluster.ts';
import { declaredTokens, subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { mergePlans, planEach, type Plan } from '../reconcile/plan.ts';
import type { Reader, Run } from '../run/run.ts';
import { verifyCurrent } from '../tokens/current.ts';
import { deliver } from '../tokens/delivery.ts';
import { issuerOf, logInAsStored, type ListedToken } from '../tokens/issuers.ts';
import { withoutMarker } from '../tokens/marker.ts';
import { revocationStep } from '../tokens/revocation.ts';
import { byCli, rotateInProcess } from '../tokens/rotation/rotators.ts';
import { secretOf } from '../tokens/secret.ts';
import { stepOf, type TokenStep } from '../tokens/step.ts';
import { warnOfSurvivors } from '../tokens/survivors.ts';
import { parseStoredToken } from '../values/stored-token.ts';

const lasting = <Token extends DeclaredToken>(token: Token): Token => ({
  ...token,
  spec: { ...token.spec, expirationTtl: 0 },
});

/** Its marker goes last, so that a run which is cut short leaves a token that a sweep still knows. */
async function handOver(run: Run, token: DeclaredToken): Promise<void> {
  const secret = await secretOf(run, token);
  const found = await verifyCurrent(run, token, secret);
  const isLasting = typeof found === 'object' && found.token.expiresAt === undefined;
  const current = isLasting ? found : (await rotateInProcess(run, lasting(token), secret, byCli())).published;
  if (!current) return handOver(run, token);
  await deliver(run, token, current);
  const name = `${run.manifest.name}/${token.id}`;
  const client = await run.connect(token.cluster);
  await issuerOf(token.cluster).rename(client, current.token, (text) => withoutMarker(text, name));
}

/** Leaves each consumer a token that does not expire. Its predecessor is left to expire, so that nobody is refused. */
export async function planKeeping(
  reader: Reader,
  cluster: Cluster,
  minted: readonly ListedToken[],
): Promise<Plan<TokenStep>> {
  const kept = new Set<string>();
  async function planToken(token: DeclaredToken): Promise<Partial<Plan<TokenStep>>> {
    const value = (await reader.secrets.read(token.secret))?.value;
    const stored = value && parseStoredToken(value);
    if (!stored) return {};
    kept.add(stored.accessor_id);
    const isMarked = minted.some(({ accessor }) => accessor === stored.accessor_id);
    if (!isMarked && (await logInAsStored(reader, cluster, stored))) return {};
    const fields = [
      ...(stored.expiration_time ? [{ field: 'expirationTtl', after: 'never', widens: true as const }] : []),
      { field: 'owner', before: reader.manifest.name },
    ];
    return { steps: [stepOf(token, { fields }, (run) => handOver(run, token))] };
  }

  const tokens = declaredTokens({ ...reader.manifest, clusters: [cluster] }).filter(
    (one) => !one.isCredential,
  );
  const plan = await planEach(reader, tokens, subjectOfToken, planToken);
  const survivors = minted.filter(
    ({ accessor, expiresAt }) => expiresAt === undefined && !kept.has(accessor),
  );
  const warnings = warnOfSurvivors(
    `${cluster.name} has earlier tokens that never expire, and no sweep will end them. Once nothing uses them, run`,
    // By then Steward's credential is gone.
    survivors.map((token) => ({ ...token, cluster: { ...cluster, credential: undefined } })),
  );
  return mergePlans([plan, { warnings }]);
}

export const planRevoking = (minted: readonly ListedToken[]): Plan<TokenStep> =>
  mergePlans([{ steps: minted.map((token) => revocationStep(token, 'undeclared')) }]);
