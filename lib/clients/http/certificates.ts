import { X509Certificate } from 'node:crypto';
import type { DetailedPeerCertificate, PeerCertificate } from 'node:tls';
import { certificatesIn } from '../../core/pem-folder.ts';
import type { Sensitive } from '../../core/sensitive.ts';

/** A certificate whose expiry would end Steward's calls to a cluster. */
export interface Certificate {
  readonly role: 'CA' | 'client' | 'server';
  readonly subject: string;
  readonly expiresAt: number;
}

/** The server's own certificate, then each one's issuer. */
export type Chain = readonly X509Certificate[];

export function chainOf(peer: PeerCertificate & Partial<DetailedPeerCertificate>): Chain {
  // A root is its own issuer, so only a set comes to an end.
  const links = new Set([peer]);
  for (const { issuerCertificate } of links) if (issuerCertificate) links.add(issuerCertificate);
  return [...links].map(({ raw }) => new X509Certificate(raw));
}

function parse(pem: Sensitive | undefined): X509Certificate[] {
  return certificatesIn(pem?.reveal() ?? '').flatMap((text) => {
    try {
      return new X509Certificate(text);
    } catch {
      // TLS cannot use it either, and says so if it was needed.
      return [];
    }
  });
}

const expiryOf = ({ validTo }: X509Certificate): number => Date.parse(validTo);

const isSignedBy = (certificate: X509Certificate, authority: X509Certificate): boolean =>
  certificate.checkIssued(authority) && certificate.verify(authority.publicKey);

/** Trust ends at the first authority that Steward was given, whatever the server sends above it. */
function belowAuthorities(chain: Chain, authorities: readonly X509Certificate[]): Chain {
  const last = chain.findIndex((link) => authorities.some((authority) => isSignedBy(link, authority)));
  // The chain was accepted, so it does not need a link that has expired, such as an old cross-signature.
  return last < 0 ? chain.filter((link) => expiryOf(link) > Date.now()) : chain.slice(0, last + 1);
}

function describe(role: Certificate['role'], certificate: X509Certificate): Certificate {
  // A certificate may have no subject, and only alternative names.
  const subject = (certificate.subject || certificate.subjectAltName) ?? certificate.serialNumber;
  return { role, subject: subject.replaceAll('\n', ', '), expiresAt: expiryOf(certificate) };
}

/**
 * What a connection depends on. A bundle may hold authorities that are unrelated, retired or renewed, so only the
 * newest issuer of each certificate in use counts. While none is known, the last to expire stands for the bundle.
 */
export function certificatesInUse(
  given: { readonly ca?: Sensitive | undefined; readonly cert?: Sensitive | undefined },
  chains: readonly Chain[],
): Certificate[] {
  const bundle = parse(given.ca).toSorted((a, b) => expiryOf(b) - expiryOf(a));
  const client = parse(given.cert);
  const server = chains.flatMap((chain) => belowAuthorities(chain, bundle));
  const issuers = [...server, ...client].flatMap(
    (certificate) => bundle.find((authority) => isSignedBy(certificate, authority)) ?? [],
  );
  const inUse = { server, client, CA: issuers.length > 0 ? issuers : bundle.slice(0, 1) };
  const distinct = new Map<string, Certificate>();
  for (const role of ['server', 'client', 'CA'] as const)
    for (const one of inUse[role]) distinct.set(one.fingerprint256, describe(role, one));
  return [...distinct.values()];
}
