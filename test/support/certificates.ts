import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { TlsFiles } from '../../sandbox/agents/nomad-config.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

export interface Certificates extends TlsFiles {
  /** The only name in the server's certificate. */
  readonly serverName: string;
  readonly stop: () => Promise<void>;
}

/**
 * A new CA with a server and a client certificate, as files for `startNomad({ tls })`. They come from
 * openssl because `nomad tls` always adds 127.0.0.1, which would hide a client that ignores the server name.
 * With `intermediate`, the CA is signed by a root that neither side is given. `days` is the life of the `ca`, `server` or `client`.
 */
export async function createCertificates({ intermediate = false, days = {} } = {}): Promise<Certificates> {
  const folder = scratchFolder('tls');
  const path = (file: string): string => join(folder.path, file);
  const openssl = (command: string) =>
    promisify(execFile)('openssl', command.split(' '), { cwd: folder.path });

  async function issue(file: string, name: string, signer: string, extensions: string): Promise<void> {
    await writeFile(path(`${file}.ext`), extensions);
    await openssl(`ecparam -name prime256v1 -genkey -noout -out ${file}.key`);
    await openssl(`req -new -key ${file}.key -subj /CN=${name} -out ${file}.csr`);
    await openssl(
      `x509 -req -in ${file}.csr ${signer} -sha256 -days ${days[file] ?? 90} -extfile ${file}.ext -out ${file}.pem`,
    );
  }

  const serverName = 'server.global.nomad';
  const byCa = '-CA ca.pem -CAkey ca.key -CAcreateserial';
  const authority = 'basicConstraints=critical,CA:true\nkeyUsage=keyCertSign';
  if (intermediate) await issue('root', 'sandbox-root', '-signkey root.key', authority);
  const signer = intermediate ? '-CA root.pem -CAkey root.key -CAcreateserial' : '-signkey ca.key';
  await issue('ca', 'sandbox-ca', signer, authority);
  await issue(
    'server',
    serverName,
    byCa,
    `subjectAltName=DNS:${serverName}\nextendedKeyUsage=serverAuth,clientAuth`,
  );
  await issue('client', 'cli.global.nomad', byCa, 'extendedKeyUsage=clientAuth');

  return {
    ca: path('ca.pem'),
    cert: path('server.pem'),
    key: path('server.key'),
    clientCert: path('client.pem'),
    clientKey: path('client.key'),
    serverName,
    stop: async () => folder.remove(),
  };
}
