import type { Check } from '../reconcile/check.ts';
import { checkExpiry } from '../reconcile/expiry.ts';
import type { Run } from '../run/run.ts';

const REMEDIES = {
  CA: 'Give the agents a new authority, and add it to `tls.ca` first.',
  client: 'Put a new one and its key where `tls.cert` and `tls.key` are read from.',
  server: 'Renew it on the servers, or on the gateway before them.',
};

/** The certificates of each cluster that the run has called. It makes no call of its own. */
export function checkCertificates({ opened, clock }: Run): Check[] {
  return opened.flatMap((connection) =>
    connection.certificates().map(({ role, subject, expiresAt }) => ({
      cluster: connection.endpoint.cluster,
      name: `${role} certificate ${subject}`,
      ...checkExpiry(expiresAt, clock.now(), REMEDIES[role]),
    })),
  );
}

export const certificateWarnings = (certificates: readonly Check[]): string[] =>
  certificates.flatMap(({ cluster, name, reason }) => (reason ? `${cluster}: ${name}: ${reason}` : []));
