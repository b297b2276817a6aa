import type * as z from 'zod';
import { secretNameOf } from '../clients/aws/secret-arn.ts';
import { DAY } from '../core/clock.ts';
import { groupBy } from '../core/group-by.ts';
import { overlap, placeOfSource, secretPlace, type Place } from '../targets/target.ts';
import { inAws, inSecretsManager } from '../values/references.ts';
import { refuse } from '../values/text.ts';
import type { Manifest } from './cluster.ts';
import { CREDENTIAL, declaredTokens, type DeclaredToken } from './declared-tokens.ts';
import { locate } from './deliveries.ts';

/** A token's marker holds its secret's name, and Nomad gives a token's name 256 bytes. */
const LONGEST_SECRET_NAME = 100;

/** Which token writes to each part of each place. An undefined part means the whole place. */
type Writers = Map<string, Map<string | undefined, string>>;

/** Records a token as a place's writer, and returns any earlier one that it would overwrite. */
function addWriter(writers: Writers, { name, part }: Place, id: string): string | undefined {
  const parts = writers.get(name) ?? new Map<string | undefined, string>();
  const [earlier] = part ? [parts.get(part) ?? parts.get(undefined)] : parts.values();
  writers.set(name, parts.set(part, id));
  return earlier;
}

/** What Steward reads to reach its clusters, by the place that it is kept in. */
function connectionSecrets({ clusters }: Manifest): Map<string, (Place & { what: string })[]> {
  const kept = clusters.flatMap(({ name, credential, httpAuth, tls, headers }) =>
    Object.entries({
      credential,
      '`httpAuth`': httpAuth,
      '`tls.ca`': tls.ca,
      '`tls.cert`': tls.cert,
      '`tls.key`': tls.key,
      ...Object.fromEntries(Object.entries(headers).map(([header, value]) => [`header ${header}`, value])),
    }).flatMap(([key, source]) =>
      inAws(source) ? { ...placeOfSource(source), what: `the ${key} of ${name}` } : [],
    ),
  );
  return groupBy(kept, ({ name }) => name);
}

/** Adds a token's rotations to a place's count, and says whether they are the ones that take it past its limit. */
function overloads(counts: Map<string, number>, place: Place, { spec }: DeclaredToken): boolean {
  const { name, writesPerDay = Infinity } = place;
  const before = counts.get(name) ?? 0;
  const after = before + DAY / spec.rotation.interval;
  counts.set(name, after);
  return before < writesPerDay && after >= writesPerDay;
}

/** Refuses tokens that would overwrite one another, or what Steward needs to reach a cluster. */
export function checkDeclaredTokens(manifest: Manifest, context: z.RefinementCtx): void {
  const writers: Writers = new Map();
  const needed = connectionSecrets(manifest);
  const neededIn = (place: Place): string | undefined =>
    needed.get(place.name)?.find((kept) => overlap(kept, place))?.what;
  const dailyWrites = new Map<string, number>();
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
    claim(secretPlace(secret));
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
      if ('refusal' in found) return fault(found.refusal, 'deliver', index, declared.key, found.key);
      const { place } = found;
      const overwritten = neededIn(place);
      if (overwritten) fault(`would overwrite ${overwritten}. Remove it.`, 'deliver', index);
      else claim(place, 'deliver', index);
      if (overloads(dailyWrites, place, token)) {
        const message = `brings ${place.name} to its limit of ${place.writesPerDay} writes a day. Rotate its tokens less often.`;
        fault(message, 'deliver', index);
      }
    });
  }
}
