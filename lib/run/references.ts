import { scryptSync } from 'node:crypto';
import type { ParameterReader } from '../clients/aws/parameters.ts';
import type { SecretStore, SecretVersion } from '../clients/aws/secrets.ts';
import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { readFileBytes } from '../core/text-file.ts';
import { decodeUtf8, HALF_CHARACTER, hasHalfCharacter, wasGarbled } from '../core/utf8.ts';
import { fieldsAsText } from '../values/json-fields.ts';
import { inAws, type AwsSource, type Reference } from '../values/references.ts';
import { tokenIn } from '../values/stored-token.ts';

export interface Resolved {
  readonly value: Sensitive;
  /** For a value from AWS. */
  readonly from?: { readonly arn: string; readonly version: string } | undefined;
}

interface Content extends Pick<Resolved, 'from'> {
  readonly bytes: Buffer;
}

type Fetched = Pick<SecretVersion, 'arn' | 'value' | 'version'> & Partial<Pick<SecretVersion, 'isEncoded'>>;

const CHECK_NAME = 'Check its name, account and region.';

function nameOf(reference: Reference): string {
  if (typeof reference === 'string' || reference instanceof Sensitive) return 'The value given';
  if ('secret' in reference) return `The secret ${reference.secret}`;
  if ('parameter' in reference) return `The parameter ${reference.parameter}`;
  return 'file' in reference ? `The file ${reference.file}` : `The variable ${reference.env}`;
}

const unresolved = (reference: Reference, fault: string, remedy?: string): StewardError =>
  new StewardError('unresolved', `${nameOf(reference)} ${fault}`, { remedy });

function bytesOf(reference: Reference, text: string): Buffer {
  if (hasHalfCharacter(text)) throw unresolved(reference, HALF_CHARACTER);
  return Buffer.from(text);
}

function asText(reference: Reference, { bytes, from }: Content, remedy: string): Resolved {
  const text = decodeUtf8(bytes);
  if (text === undefined) throw unresolved(reference, 'is not UTF-8 text', remedy);
  return { value: new Sensitive(text), from };
}

/** What changes when the value does, and may be stored. A value with no version gets a hash that is slow to guess from. */
export const versionOf = (reference: Reference, { value, from }: Resolved, salt: string): unknown =>
  from ? [reference, from.version] : scryptSync(value.reveal(), salt, 12).toString('hex');

/** Reads what a manifest refers to. Each secret and parameter is fetched once in a run. */
export class References {
  readonly #secrets: SecretStore;
  readonly #parameters: ParameterReader;
  readonly #env: NodeJS.ProcessEnv;
  readonly #fetched = new Map<string, Promise<Fetched | undefined>>();

  constructor(secrets: SecretStore, parameters: ParameterReader, env: NodeJS.ProcessEnv) {
    this.#secrets = secrets;
    this.#parameters = parameters;
    this.#env = env;
  }

  /** A password, a token or other text that Steward reads. */
  async resolve(reference: Reference, ifMissing = CHECK_NAME): Promise<Resolved> {
    const resolved = asText(reference, await this.#read(reference, ifMissing), 'Save it as that.');
    if (typeof reference === 'string' || !('file' in reference || 'env' in reference)) return resolved;
    // Editors add a BOM and a last line break, which are no part of a password.
    return { value: new Sensitive(resolved.value.reveal().replace(/^\uFEFF|\r?\n$/g, '')) };
  }

  /** A value that Steward only passes on. It arrives byte for byte, or is refused (D2). */
  async payload(reference: Reference): Promise<Resolved> {
    const content = await this.#read(reference, CHECK_NAME);
    if (typeof reference === 'string' || !('encoding' in reference))
      return asText(
        reference,
        content,
        "Under a variable's `items` or a key's `value`, add `encoding: base64`.",
      );
    return { value: new Sensitive(content.bytes.toString('base64')), from: content.from };
  }

  async token(reference: Reference): Promise<Sensitive> {
    const ifMissing =
      "Check its name, account and region. `steward init CLUSTER` makes a cluster's credential.";
    const token = tokenIn((await this.resolve(reference, ifMissing)).value);
    if (token) return token;
    throw unresolved(reference, 'holds no token', 'Put one there, rotate it, or run `steward init`.');
  }

  /** Has every secret read again, as after the run's own credential was revoked. */
  forget(): void {
    this.#fetched.clear();
  }

  async #read(reference: Reference, ifMissing: string): Promise<Content> {
    if (reference instanceof Sensitive) return { bytes: bytesOf(reference, reference.reveal()) };
    if (typeof reference === 'string') return { bytes: bytesOf(reference, reference) };
    if (inAws(reference)) return this.#fetch(reference, ifMissing);
    const variable = 'env' in reference ? (this.#env[reference.env] ?? '') : '';
    if (wasGarbled(variable)) throw unresolved(reference, 'is not UTF-8 text', 'Put its value in a file.');
    const bytes = 'file' in reference ? readFileBytes(reference.file) : Buffer.from(variable);
    if (bytes.length === 0) throw unresolved(reference, 'is empty or not set', 'Give it a value.');
    return { bytes };
  }

  async #latest(source: AwsSource): Promise<Fetched | undefined> {
    if ('secret' in source) return this.#secrets.read(source.secret);
    const found = await this.#parameters.read(source.parameter);
    // A parameter that is deleted and made again counts from 1 again.
    return found && { ...found, version: `${found.version}@${found.changedAt}` };
  }

  async #fetch(source: AwsSource, ifMissing: string): Promise<Content> {
    const fetching = this.#fetched.get(nameOf(source)) ?? this.#latest(source);
    this.#fetched.set(nameOf(source), fetching);
    const found = await fetching;
    if (!found) throw unresolved(source, 'does not exist or has no value', ifMissing);
    const value = source.field === undefined ? found.value : fieldsAsText(found.value)?.get(source.field);
    if (!value) {
      const remedy = 'Store a JSON object with that key, or remove `field`.';
      throw unresolved(source, `has no value under "${source.field}"`, remedy);
    }
    const bytes = found.isEncoded ? Buffer.from(value.reveal(), 'base64') : bytesOf(source, value.reveal());
    return { bytes, from: { arn: found.arn, version: found.version } };
  }
}
