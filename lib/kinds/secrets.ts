import { createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto';
import { referenceTo, type Validator } from '../values/references.ts';

/** The keys, certificates and secrets of auth methods, and what each must hold. */

/** What Nomad shows in place of a secret. Sent back, that word would become the secret. */
export const REDACTED = 'redacted';

const notRedacted: Validator = (text) =>
  ['', REDACTED].includes(text.trim().toLowerCase())
    ? `is empty or the word "${REDACTED}", which Nomad shows in place of a secret. Give the real one.`
    : undefined;

const pem =
  (what: string, parse: (text: string) => unknown): Validator =>
  (text) => {
    try {
      if (parse(text)) return undefined;
    } catch {
      // The parser's own message adds nothing that a reader can act on.
    }
    return `is not ${what} in PEM form. Give it whole, with its BEGIN and END lines and real line breaks.`;
  };

const checkCertificates = pem('a certificate', (text) =>
  text.split(/(?<=END CERTIFICATE-----)(?=[^]*?-----BEGIN)/).map((one) => new X509Certificate(one)),
);
// Node would derive a public key from a private one, which must not be sent as one.
const checkPublicKey = pem('a public key', (text) => !text.includes('PRIVATE KEY') && createPublicKey(text));
const checkPrivateKey = pem(
  'an RSA private key',
  (text) => createPrivateKey(text).asymmetricKeyType === 'rsa',
);

export const certificates = referenceTo('plain', checkCertificates);
export const publicKey = referenceTo('plain', checkPublicKey);
export const privateKey = referenceTo('secret', (text) => notRedacted(text) ?? checkPrivateKey(text));
export const hiddenSecret = referenceTo('secret', notRedacted);
