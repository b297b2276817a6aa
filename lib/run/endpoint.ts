import type { Endpoint } from '../clients/http/connection.ts';
import { routeTo, usesTls } from '../clients/http/route.ts';
import { StewardError } from '../core/errors.ts';
import { readPemFolder } from '../core/pem-folder.ts';
import { Sensitive } from '../core/sensitive.ts';
import type { Cluster } from '../manifest/cluster.ts';
import type { Reference } from '../values/references.ts';
import type { References } from './references.ts';

/** Both products' CLIs take a user alone for one whose password is empty. */
function basicAuth(login: Sensitive): Sensitive {
  const text = login.reveal();
  return new Sensitive(`Basic ${Buffer.from(text.includes(':') ? text : `${text}:`).toString('base64')}`);
}

/** Any other character would be sent as Latin-1, and so as other bytes. */
function asHeader(name: string, value: Sensitive): Sensitive {
  if (/^[\t -~]*$/.test(value.reveal())) return value;
  throw new StewardError('invalid-header', `The header ${name} is not printable ASCII`, {
    remedy: 'Check `headers` for line breaks and other characters.',
  });
}

/** Reads all that a connection to the cluster refers to. */
export async function endpointOf(
  cluster: Cluster,
  address: string,
  references: References,
): Promise<Endpoint> {
  const { tls, httpAuth, caFolder } = cluster;
  const read = async (reference: Reference): Promise<Sensitive> =>
    (await references.resolve(reference)).value;
  const headers: Record<string, Sensitive> = {};
  for (const [header, reference] of Object.entries(cluster.headers))
    headers[header.toLowerCase()] = asHeader(header, await read(reference));
  if (httpAuth) headers.authorization = basicAuth(await read(httpAuth));

  const route = routeTo(address, tls.serverName ?? headers.host?.reveal(), cluster);
  // The folder is the shell's, which may have it set for some other cluster.
  const authorities = tls.ca ?? (caFolder && usesTls(route) ? readPemFolder(caFolder) : undefined);
  const [ca, cert, key] = await Promise.all(
    [authorities, tls.cert, tls.key].map(async (reference) => (reference ? read(reference) : undefined)),
  );
  return {
    cluster: cluster.name,
    address,
    route,
    headers,
    tls: { ca, cert, key, skipVerify: tls.skipVerify },
  };
}
