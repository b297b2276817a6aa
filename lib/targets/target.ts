import type * as z from 'zod';
import type { ParameterReader, ParameterStore } from '../clients/aws/parameters.ts';
import type { Replica } from '../clients/aws/replicas.ts';
import { secretNameOf } from '../clients/aws/secret-arn.ts';
import type { SecretReader, SecretStore } from '../clients/aws/secrets.ts';
import type { HttpClient, HttpReader } from '../clients/http/client.ts';
import { StewardError } from '../core/errors.ts';
import { Sensitive } from '../core/sensitive.ts';
import { parameterPath } from '../values/parameter-name.ts';
import type { AwsSource } from '../values/references.ts';

/** What a target may know of the manifest. */
export interface TargetScope {
  readonly tokenCluster: string;
  readonly clusters: readonly { readonly name: string; readonly type: string }[];
}

export interface TargetReader {
  readonly secrets: SecretReader;
  readonly parameters: ParameterReader;
  /** Only for a cluster that the destination lists. */
  connect(cluster: string): Promise<HttpReader>;
}

export interface TargetWriter {
  readonly secrets: SecretStore;
  readonly parameters: ParameterStore;
  connect(cluster: string): Promise<HttpClient>;
}

/** In words, such as `the secret ci`. Tokens may share a place only by writing to different parts of it. */
export interface Place {
  readonly name: string;
  readonly part?: string | undefined;
  /** How many writes it can take, if there is a limit. */
  readonly writesPerDay?: number;
}

export const secretPlace = (name: string, field?: string): Place => ({
  name: `the secret ${name}`,
  part: field && `field ${field}`,
});

export const parameterPlace = (name: string, field?: string): Place => ({
  name: `the parameter ${parameterPath(name)}`,
  part: field && `field ${field}`,
});

/** Where a reference is read from. */
export const placeOfSource = (source: AwsSource): Place =>
  'secret' in source
    ? secretPlace(secretNameOf(source.secret), source.field)
    : parameterPlace(source.parameter, source.field);

export const overlap = (a: Place, b: Place): boolean =>
  a.name === b.name && (!a.part || !b.part || a.part === b.part);

/** IAM actions, without the service's prefix, on one secret or parameter. */
export interface AwsAccess {
  readonly service: 'secretsmanager' | 'ssm';
  readonly actions: readonly string[];
  /** Its name or ARN. */
  readonly resource: string;
}

/** A destination as it was read. */
export interface Contents {
  /** What stands where the token goes. */
  readonly value: Sensitive | undefined;
  /** Nothing in the place has changed since. */
  readonly changedAt: number;
  /** Throws `conflict` if the destination has changed since the read. */
  write(clients: TargetWriter, token: Sensitive): Promise<void>;
}

export const holds = ({ value }: Pick<Contents, 'value'>, token: Sensitive): boolean =>
  value?.reveal().trim() === token.reveal();

/** A whole value that is now `token`, with the line break that ended it. */
export const inPlaceOf = (value: Sensitive | undefined, token: Sensitive): Sensitive =>
  new Sensitive(token.reveal() + (/\r?\n$/.exec(value?.reveal() ?? '')?.[0] ?? ''));

export const keepsChanging = (place: string): StewardError =>
  new StewardError('conflict', `${place} keeps changing`, {
    remedy: 'Run again once its other writer is done.',
  });

export interface Destination {
  readonly place: Place;
  /** The names of the clusters that it calls. */
  readonly clusters: readonly string[];
  readonly awsAccess: readonly AwsAccess[];
  /** How long to try again after a conflict, for a place whose writers take turns. */
  readonly conflictPatience?: number;
  read(clients: TargetReader): Promise<Contents>;
  /** The copies that AWS keeps of it, which consumers may read in its place. */
  readReplicas?(secrets: SecretReader): Promise<readonly Replica[]>;
}

/** Why a key does not fit the rest of the manifest. */
export interface Refusal {
  readonly key: string;
  readonly refusal: string;
}

export interface Target<Spec> {
  /** The place in words, with no more than the entry says of it. */
  describe(spec: Spec): string;
  locate(spec: Spec, scope: TargetScope): Destination | Refusal;
}

/** What stands under a key of a `deliver` entry, with the target that parsed it. */
export interface DeclaredDelivery {
  readonly target: Target<unknown>;
  readonly spec: unknown;
}

/** Makes the schema of one key of a `deliver` entry. */
export function defineTarget<Spec, Written>(
  target: Target<Spec> & { readonly schema: z.ZodType<Spec, Written> },
): z.ZodType<DeclaredDelivery, Written> {
  return target.schema.transform((spec) => ({ target, spec }));
}
