import type * as z from 'zod';
import type { Place } from '../targets/target.ts';
import { inSecretsManager } from '../values/references.ts';
import { refuse } from '../values/text.ts';
import type { Manifest } from './cluster.ts';
import { CREDENTIAL, declaredTokens, secretNameOf } from './declared-tokens.ts';
import { locate } from './deliveries.ts';

/** A token's marker holds its secret's name, and Nomad gives a token's name 256 bytes. */
const LONGEST_SECRET_NAME = 100;

/** Which token writes to each part of each place. No part stands for the whole. */
type Writers = Map<string, Map<string | undefined, string>>;

/** Records a token as a place's writer, and returns any earlier one that it would overwrite. */
function addWriter(writers: Writers, { name, part }: Place, id: string): string | undefined {
  const parts = writers.get(name) ?? new Map<string | undefined, string>();
  const [earlier] = part ? [parts.get(part) ?? parts.get(undefined)] : parts.values();
  writers.set(name, parts.set(part, id));
  return earlier;
}

/** Refuses tokens that would overwrite one another, or the credential that mints them. */
export function checkDeclaredTokens(manifest: Manifest, context: z.RefinementCtx): void {
  const writers: Writers = new Map();
  for (const token of declaredTokens(manifest)) {
    const { cluster, isCredential } = token;
    const at = ['clusters', cluster.name, ...(isCredential ? [] : ['tokens']), token.key];
    const fault = (message: string, ...path: PropertyKey[]): void => refuse(context, message, ...at, ...path);
    const claim = (place: Place, ...path: PropertyKey[]): void => {
      const other = addWriter(writers, place, token.id);
      const where = place.part ? `${place.part} of ${place.name}` : place.name;
      if (other) fault(`writes to ${where}, as ${other} does. Give each its own.`, ...path);
    };

    const secret = secretNameOf(token.secret);
    claim({ name: `the secret ${secret}` });
    if (secret.length > LONGEST_SECRET_NAME) {
      fault(`has a secret name of over ${LONGEST_SECRET_NAME} characters. Choose a shorter one.`);
    }
    if (isCredential) continue;
    if (token.key === CREDENTIAL)
      fault("has the name that stands for the cluster's own credential. Rename it.");
    else if (inSecretsManager(cluster.credential) && secretNameOf(cluster.credential.secret) === secret) {
      fault("would overwrite the cluster's credential. Use `credentialRotation` to rotate that.");
    }
    token.spec.deliver.forEach((declared, index) => {
      const found = locate(manifest, token, declared);
      if ('refusal' in found) fault(found.refusal, 'deliver', index, declared.key, found.key);
      else claim(found.place, 'deliver', index);
    });
  }
}
