import { unescape } from 'node:querystring';
import { MASK, type Sensitive } from '../../core/sensitive.ts';

const MAX_QUOTED = 500;
/** So many characters in a row are no coincidence. */
const FRAGMENT = 8;
const SHORT_WORD = 4;

/** What a call carried that no error may show (S1). */
export interface SentSecrets {
  readonly headers: readonly Sensitive[];
  readonly body: readonly Sensitive[];
  /** The proxy's URL, whose login a proxy's error page may echo. */
  readonly proxy: Sensitive | undefined;
}

/** A gateway may echo a header without its scheme, and a Basic one decoded. */
function credentialsIn(header: string): string[] {
  const [, scheme = '', credential = header] = /^([a-z]+) +(\S.*)$/i.exec(header) ?? [];
  if (scheme.toLowerCase() !== 'basic') return [credential];
  const login = Buffer.from(credential, 'base64').toString();
  return [credential, login, login.slice(login.indexOf(':') + 1)];
}

function proxyAuthorization(proxy: Sensitive | undefined): string[] {
  const { username = '', password } = proxy ? new URL(proxy.reveal()) : {};
  return password ? [`Basic ${Buffer.from(unescape(`${username}:${password}`)).toString('base64')}`] : [];
}

/** A secret of a few letters is in most words by chance, so it is masked only where it stands alone. */
function occurrencesOf(secret: string): string | RegExp {
  const isShortWord = secret.length < SHORT_WORD && /^[a-z\d]+$/i.test(secret);
  return isShortWord ? new RegExp(`(?<![a-zA-Z\\d])${secret}(?![a-zA-Z\\d])`, 'g') : secret;
}

function mask(text: string, secrets: readonly string[]): string {
  return secrets
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
    .filter(Boolean)
    .toSorted((a, b) => b.length - a.length)
    .reduce((masked, secret) => masked.replaceAll(occurrencesOf(secret), MASK), text);
}

function sharesFragment(text: string, secret: string): boolean {
  for (let end = FRAGMENT; end <= text.length; end++)
    if (secret.includes(text.slice(end - FRAGMENT, end))) return true;
  return false;
}

/** Go writes a line break in a quotation as `\n`, which is no part of the next word. */
const wordsOf = (text: string): string[] =>
  text
    .replaceAll(/\\[nrt]/g, ' ')
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu) ?? [];

/** The words of a key in PEM form say nothing, and most errors about one have the word "key". */
function sharesWord(text: string, secret: string): boolean {
  if (secret.startsWith('-----BEGIN ')) return false;
  const words = new Set(wordsOf(text));
  return wordsOf(secret).some((word) => words.has(word));
}

/**
 * A server's refusal on one line, with each whole secret masked. Nothing, if a part of a secret may be left in it:
 * a gateway cuts a header short, and a server that parses a policy quotes it word by word.
 */
export function quote(text: string, sent: SentSecrets): string | undefined {
  const headers = [...sent.headers.map((header) => header.reveal()), ...proxyAuthorization(sent.proxy)];
  const inHeaders = headers.flatMap(credentialsIn);
  const inBody = sent.body.map((secret) => secret.reveal());
  const shown = mask(text, [...headers, ...inHeaders, ...inBody]).slice(0, MAX_QUOTED);
  const unmasked = shown.replaceAll(MASK, ' ');
  const mayLeak =
    [...inHeaders, ...inBody].some((secret) => sharesFragment(unmasked, secret)) ||
    inBody.some((secret) => sharesWord(unmasked, secret));
  return mayLeak ? undefined : shown.replaceAll(/\s+/g, ' ').trim();
}
