import { judgeTakingOver } from '../access/verdict.ts';
import { readConsulEstate } from '../clients/consul/estate.ts';
import type { IssuedToken } from '../clients/issuer.ts';
import { readNomadEstate } from '../clients/nomad/estate.ts';
import { SECOND } from '../core/clock.ts';
import { messageOf, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import type { Sensitive } from '../core/sensitive.ts';
import { ISSUED_PREFIX } from '../logins/issued-marker.ts';
import type { DeclaredAccess } from '../manifest/declared-access.ts';
import type { Reader, Run } from '../run/run.ts';
import { asIssued, revokeIssued } from '../tokens/issued.ts';
import { issuerOf, revoke, tenancyOf } from '../tokens/issuers.ts';
import type { Admission } from './admission.ts';

const PATIENCE = 10 * SECOND;

/** Whether its tokens can get any other, or Steward cannot tell. The cluster is asked, since it may differ from the manifest. */
export async function givesManagement(reader: Reader, { cluster, spec }: DeclaredAccess): Promise<boolean> {
  if ('type' in spec && spec.type === 'management') return true;
  const read = cluster.type === 'nomad' ? readNomadEstate : readConsulEstate;
  return judgeTakingOver(await read(await reader.connect(cluster), spec))(spec) !== 'no';
}

/** Revokes the tokens that were minted for this very request, and whose secrets never reached its caller. */
export async function revokeUnclaimed(run: Run, entry: DeclaredAccess, marker: string): Promise<void> {
  const { cluster } = entry;
  const listed = await issuerOf(cluster).list(
    await run.connect(cluster),
    ISSUED_PREFIX,
    tenancyOf(entry),
    {},
  );
  for (const token of listed) {
    const issued = token.marker === marker && asIssued(token);
    if (issued) await revokeIssued(run, cluster, issued, 'unclaimed');
  }
}

export interface Minted {
  readonly token: IssuedToken;
  readonly secret: Sensitive;
  readonly expiresAt: number;
}

export async function mint(run: Run, { entry, ttl }: Admission, marker: string): Promise<Minted> {
  const { cluster } = entry;
  const [issuer, client] = [issuerOf(cluster), await run.connect(cluster)];
  const spec = { ...entry.spec, expirationTtl: ttl };
  await issuer.check(client, spec);
  // It is in the log first, so that not even a crash leaves a token that no line explains.
  run.log.info(`Minting ${marker}`);

  async function cleanUp(error: unknown): Promise<never> {
    await revokeUnclaimed(run, entry, marker).catch((cause: unknown) =>
      run.log.warn(`A token that nobody holds may last until it expires: ${marker}. ${messageOf(cause)}`),
    );
    throw error;
  }
  const { token, secret } = await retry(run, PATIENCE, () =>
    issuer.mint(client, spec, marker).catch(cleanUp),
  );
  if (token.expiresAt !== undefined) return { token, secret, expiresAt: token.expiresAt };
  await revoke(run, cluster, token);
  throw new StewardError('unsupported', `${cluster.name} made a token that would never expire`, {
    remedy: 'Upgrade its servers.',
  });
}
