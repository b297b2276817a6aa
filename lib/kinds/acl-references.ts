import { createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto';
import type * as z from 'zod';
import { Sensitive } from '../core/sensitive.ts';
import { reference, secretReference, type Reference } from '../values/references.ts';
import { refuse } from '../values/text.ts';

/** The values of ACL objects that may live elsewhere, and what each must hold once it is read. */

/** What Nomad shows in place of a secret. Sent back, that word would become the secret. */
export const REDACTED = 'redacted';

type Check = (text: string) => string | undefined;

const pem =
  (what: string, parse: (text: string) => unknown): Check =>
  (text) => {
    try {
      if (parse(text)) return undefined;
    } catch {
      // The parser's own message adds nothing that a reader can act on.
    }
    return `is not ${what} in PEM form. Give it whole, with its BEGIN and END lines and real line breaks.`;
  };

const certificates = pem('a certificate', (text) =>
  text.split(/(?<=END CERTIFICATE-----)(?=[^]*?-----BEGIN)/).map((one) => new X509Certificate(one)),
);
// Node would derive a public key from a private one, which must not be sent as one.
const publicKey = pem('a public key', (text) => !text.includes('PRIVATE KEY') && createPublicKey(text));
const privateKey = pem('an RSA private key', (text) => createPrivateKey(text).asymmetricKeyType === 'rsa');
const anyText: Check = () => undefined;

const PLAIN = {
  rules: anyText,
  oidcClientId: anyText,
  jwtValidationPubKeys: publicKey,
  jwksCaCert: certificates,
  discoveryCaPem: certificates,
  oidcDiscoveryCaCert: certificates,
  caCert: certificates,
  pemCert: certificates,
};
const SECRET = { oidcClientSecret: anyText, serviceAccountJwt: anyText, pemKey: privateKey };
const CHECKS = new Map(Object.entries({ ...PLAIN, ...SECRET }));

/** What is wrong with `text` as the value of `key`, if anything. It never quotes the text. */
export function faultIn(key: string, text: string): string | undefined {
  if (key in SECRET && ['', REDACTED].includes(text.trim().toLowerCase()))
    return `is empty or the word "${REDACTED}", which Nomad shows in place of a secret. Give the real one.`;
  return CHECKS.get(key)?.(text);
}

/** The schema of one of these keys. Text that is already at hand is checked at once. */
export function referenceAt(key: keyof typeof PLAIN | keyof typeof SECRET): typeof reference {
  const check = (value: Reference, context: z.RefinementCtx): void => {
    const text = value instanceof Sensitive ? value.reveal() : value;
    const fault = typeof text === 'string' && faultIn(key, text);
    if (fault) refuse(context, fault);
  };
  return (key in SECRET ? secretReference : reference).superRefine(check);
}

const isUnread = (key: string, _value: object): _value is Exclude<Reference, string> => CHECKS.has(key);

/** A copy of a declaration, with `replace` applied to each value that is not plain text yet. */
export function mapReferences(
  declaration: object,
  replace: (reference: Reference, key: string) => unknown,
): Record<string, unknown> {
  function copy(key: string, value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => copy(key, item));
    if (typeof value !== 'object' || value === null) return value;
    return isUnread(key, value) ? replace(value, key) : mapReferences(value, replace);
  }
  return Object.fromEntries(Object.entries(declaration).map(([key, value]) => [key, copy(key, value)]));
}

export function referencesIn(declaration: object): { key: string; reference: Reference }[] {
  const found: { key: string; reference: Reference }[] = [];
  mapReferences(declaration, (value, key) => found.push({ key, reference: value }));
  return found;
}
