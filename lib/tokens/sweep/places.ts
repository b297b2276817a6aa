// What the declared places hold. A token is never revoked while one of them holds it (R4).

import type { Replica } from '../../clients/aws/replicas.ts';
import type { Failure } from '../../core/failure.ts';
import { memoize } from '../../core/memoize.ts';
import { subjectOfToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { copiesOf, deliveriesOf, placeOf, type Delivery } from '../../manifest/deliveries.ts';
import { settleEach } from '../../run/each.ts';
import type { Reader } from '../../run/run.ts';
import type { Contents } from '../../targets/target.ts';
import { tokenIn } from '../../values/stored-token.ts';
import { readDelivery } from '../delivery.ts';
import { issuerOf, type ListedToken } from '../issuers.ts';

export interface Reading {
  readonly places: readonly { readonly delivery: Delivery; readonly contents: Contents }[];
  readonly replicas: readonly Replica[];
  /** Of the places that could not be read. */
  readonly failures: readonly Failure[];
}

const merge = (readings: readonly Reading[]): Reading => ({
  places: readings.flatMap(({ places }) => places),
  replicas: readings.flatMap(({ replicas }) => replicas),
  failures: readings.flatMap(({ failures }) => failures),
});

/** Nothing tells which token a replica that is behind holds, so it counts as holding every old one. */
export const laggardAmong = (replicas: readonly Replica[]): string | undefined =>
  replicas.find(({ isBehind }) => isBehind)?.name;

/** Reads each place at most once. */
export class Places {
  readonly #reader: Reader;
  readonly #copies = memoize(copiesOf);
  readonly #holders = memoize(({ places }: Reading) => {
    const held = places.map(
      ({ delivery, contents: { value } }) => [value && tokenIn(value), delivery] as const,
    );
    return new Map(held.map(([token, delivery]) => [token?.reveal(), placeOf(delivery)]));
  });

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  /** The places in a token's `deliver`. */
  readonly deliveriesOf = memoize(
    (token: DeclaredToken) => this.#read(token, deliveriesOf(this.#reader.manifest, token)),
    ({ id }) => id,
  );

  /** Those, and the variables that the sync copies its secret into. */
  readonly of = memoize(
    async (token: DeclaredToken) => {
      const copies = this.#copies(this.#reader.manifest)(token);
      return merge(await Promise.all([this.deliveriesOf(token), this.#read(token, copies)]));
    },
    ({ id }) => id,
  );

  readonly ofAll = memoize(async (tokens: readonly DeclaredToken[]) =>
    merge(await Promise.all(tokens.map(this.of))),
  );

  /** The name of a place that holds this token. They are compared here, so that no value is sent to a cluster. */
  async holderOf(token: ListedToken, reading: Reading): Promise<string | undefined> {
    if (reading.places.length === 0) return undefined;
    const secret = await issuerOf(token.cluster).secretOf(await this.#reader.connect(token.cluster), token);
    return secret && this.#holders(reading).get(secret.reveal());
  }

  async #read(token: DeclaredToken, deliveries: readonly Delivery[]): Promise<Reading> {
    const reader = this.#reader;
    const attempts = await settleEach(
      reader,
      deliveries,
      () => subjectOfToken(token),
      (delivery) => Promise.all([readDelivery(reader, delivery), delivery.readReplicas?.(reader.secrets)]),
    );
    return {
      places: attempts.flatMap(({ item, result }) => (result ? { delivery: item, contents: result[0] } : [])),
      replicas: attempts.flatMap(({ result }) => result?.[1] ?? []),
      failures: attempts.flatMap(({ failure }) => failure ?? []),
    };
  }
}
