import { scryptSync } from 'node:crypto';
import type { SecretStore, SecretVersion } from '../clients/aws/secrets.ts';
import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { readTextFile } from '../core/text-file.ts';
import { fieldsAsText } from '../values/json-fields.ts';
import type { Reference, SecretSource } from '../values/references.ts';
import { tokenIn } from '../values/stored-token.ts';

export interface Resolved {
  readonly value: Sensitive;
  /** For a value from Secrets Manager. */
  readonly from?: { readonly arn: string; readonly version: string };
}

function nameOf(reference: Reference): string {
  if (typeof reference === 'string' || reference instanceof Sensitive) return 'The value given';
  if ('secret' in reference) return `The secret ${reference.secret}`;
  return 'file' in reference ? `The file ${reference.file}` : `The variable ${reference.env}`;
}

const unresolved = (reference: Reference, fault: string, remedy: string): StewardError =>
  new StewardError('unresolved', `${nameOf(reference)} ${fault}`, { remedy });

/** Reads what a manifest refers to. Each secret is fetched once in a run. */
export class References {
  readonly #secrets: SecretStore;
  readonly #env: NodeJS.ProcessEnv;
  readonly #fetched = new Map<string, Promise<SecretVersion | undefined>>();

  constructor(secrets: SecretStore, env: NodeJS.ProcessEnv) {
    this.#secrets = secrets;
    this.#env = env;
  }

  async resolve(reference: Reference, ifMissing = 'Check its name, account and region.'): Promise<Resolved> {
    if (reference instanceof Sensitive) return { value: reference };
    if (typeof reference === 'string') return { value: new Sensitive(reference) };
    if ('secret' in reference) return this.#fetch(reference, ifMissing);
    const text = 'file' in reference ? readTextFile(reference.file) : this.#env[reference.env];
    if (!text) throw unresolved(reference, 'is empty or not set', 'Give it a value.');
    // Editors end a file with a line break that is no part of a password.
    return { value: new Sensitive(text.replace(/\n$/, '')) };
  }

  /** What changes when the value does, and may be stored. A value with no version gets a hash that is slow to guess from. */
  async versionOf(reference: Reference, salt: string): Promise<unknown> {
    const { value, from } = await this.resolve(reference);
    return from ? [reference, from.version] : scryptSync(value.reveal(), salt, 12).toString('hex');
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

  async #fetch(source: SecretSource, ifMissing: string): Promise<Resolved> {
    const fetching = this.#fetched.get(source.secret) ?? this.#secrets.read(source.secret);
    this.#fetched.set(source.secret, fetching);
    const found = await fetching;
    if (!found) throw unresolved(source, 'does not exist or has no value', ifMissing);
    const from = { arn: found.arn, version: found.version };
    if (source.field === undefined) return { value: found.value, from };
    const field = fieldsAsText(found.value)?.get(source.field);
    if (field) return { value: field, from };
    throw unresolved(
      source,
      `has no value under "${source.field}"`,
      'Store a JSON object with that key, or remove `field`.',
    );
  }
}
