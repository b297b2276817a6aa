import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, StewardError } from './errors.ts';

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export const certificatesIn = (text: string): string[] => text.match(CERTIFICATE) ?? [];

function filesAt(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path, { recursive: true, encoding: 'utf8' }).map((name) => join(path, name));
}

/** Every certificate in a folder, at any depth. Whatever else is there is passed over. */
export function readPemFolder(path: string): string {
  try {
    const certificates = filesAt(path)
      .filter((file) => statSync(file).isFile())
      .flatMap((file) => certificatesIn(readFileSync(file, 'latin1')));
    if (certificates.length === 0) throw new Error('it holds no certificate');
    return certificates.join('\n');
  } catch (cause) {
    throw new StewardError('unreadable-file', `Cannot read ${path}: ${messageOf(cause)}`, {
      remedy: 'Check that NOMAD_CAPATH or CONSUL_CAPATH names a folder of PEM files.',
    });
  }
}
