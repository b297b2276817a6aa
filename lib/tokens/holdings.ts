import type { Estate } from '../access/estate.ts';
import { secretNameOf } from '../clients/aws/secret-arn.ts';
import { readConsulEstate } from '../clients/consul/estate.ts';
import { listConsulEntries } from '../clients/consul/token-directory.ts';
import { readNomadEstate } from '../clients/nomad/estate.ts';
import { listNomadEntries } from '../clients/nomad/token-directory.ts';
import type { TokenDirectory, TokenEntry } from '../clients/token-directory.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { declaredTokens, unscheduledCredentials, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Reader } from '../run/run.ts';
import { asIssued } from './issued.ts';
import { readMarker } from './marker.ts';

/** All that a cluster holds which gives anyone a right, whether or not a manifest declares it. */
export interface Holdings extends Pick<TokenDirectory, 'list'> {
  readonly estate: Estate;
}

export async function readHoldings(reader: Reader, cluster: Cluster): Promise<Holdings> {
  const client = await reader.connect(cluster);
  if (cluster.type === 'nomad')
    return {
      estate: await readNomadEstate(client),
      list: (keep) => listNomadEntries(client, reader.clock, keep),
    };
  const estate = await readConsulEstate(client);
  return { estate, list: (keep) => listConsulEntries(client, estate, keep) };
}

interface Identity {
  /** For a token of Steward's, its id in the manifest, or else its secret. For an issued one, its entry and holder. */
  readonly name: string;
  readonly declared?: DeclaredToken | undefined;
  /** The manifest that minted it. */
  readonly minter?: string;
}

/** Tells whose a token is. A credential is declared whether or not it is rotated. */
export function identifier(manifest: Manifest): (token: TokenEntry) => Identity {
  const tokens = [...unscheduledCredentials(manifest), ...declaredTokens(manifest)];
  const bySecret = new Map(tokens.map((one) => [secretNameOf(one.secret), one]));
  return (token) => {
    const issued = asIssued(token);
    if (issued) return { name: `${issued.access} for ${issued.identity}`, minter: issued.manifest };
    const marked = readMarker(token);
    if (!marked) return { name: token.name };
    const declared = marked.manifest === manifest.name ? bySecret.get(marked.secret.name) : undefined;
    return { name: declared?.id ?? marked.secret.name, declared, minter: marked.manifest };
  };
}
