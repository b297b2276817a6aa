import { accountRegionOf, secretNameOf } from '../clients/aws/secret-arn.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';
import type { VerifiedVersion } from './current.ts';
import { revoke, type ListedToken } from './issuers.ts';
import type { MarkedToken } from './marker.ts';
import { revocationRules, type Lineage } from './revocation-rules.ts';
import { STATE, type Revocation, type TokenStep } from './step.ts';

/** Whether a token was minted for this secret, or for a deleted one of the same name (T4). */
export const belongsTo = ({ arn }: { readonly arn: string }, { secret }: MarkedToken): boolean =>
  secret.name === secretNameOf(arn) && secret.accountRegion === accountRegionOf(arn);

/** `declared` is the declaration that the token was minted for, if the manifest still has it. */
export function revocationStep(
  token: ListedToken,
  reason: Revocation['reason'],
  declared?: DeclaredToken,
): TokenStep {
  const { cluster, secret, accessor: accessorId } = token;
  const revokes = { cluster: cluster.name, token: declared?.key, secretArn: secret.arn, accessorId, reason };
  const fields = [
    { field: 'accessorId', before: accessorId },
    { field: STATE, before: reason },
  ];
  return {
    revokes,
    change: {
      cluster: cluster.name,
      kind: 'token',
      name: declared?.key ?? secret.name,
      action: 'delete',
      fields,
    },
    subject: declared ? subjectOfToken(declared) : { cluster: cluster.name, subject: secret.name },
    needs: [],
    async write(run) {
      await revoke(run, cluster, token);
      run.publish({ type: 'Token Revoked', detail: revokes });
    },
  };
}

/** The steps that end all of a secret's earlier tokens with no grace, as after a leak. */
export function revokeWithoutGrace(
  run: Run,
  declared: DeclaredToken,
  { secret, verified }: { secret: Lineage['secret']; verified: VerifiedVersion },
  listed: readonly ListedToken[],
): TokenStep[] {
  const tokens = listed.filter((one) => belongsTo(verified, one));
  const reasonFor = revocationRules({
    secret,
    current: verified.token,
    tokens,
    grace: -Infinity,
    now: run.secrets.now(),
  });
  return tokens.flatMap((token) => {
    const reason = reasonFor(token);
    // An earlier credential is revoked by its successor, which is known to work.
    const cluster = declared.isCredential ? { ...token.cluster, credential: verified.value } : token.cluster;
    return reason ? revocationStep({ ...token, cluster }, reason, declared) : [];
  });
}
