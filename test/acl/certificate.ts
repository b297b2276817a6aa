import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { folderWith } from '../support/steward.ts';

const newKey = () =>
  generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });

/** A certificate for a private key, both as PEM text. */
export const selfSigned = (key = newKey()) =>
  execFileSync('openssl', 'req -x509 -key key.pem -subj /CN=test -days 2'.split(' '), {
    cwd: folderWith({ 'key.pem': key }),
    encoding: 'utf8',
  });
