import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { SECOND } from '../../lib/core/clock.ts';
import { CLUSTERS, tokenIn, secretOf, tryToken, type Cluster } from './clusters.ts';
import type { Dice } from './dice.ts';
import type { Part, Stage } from './part.ts';

const SECRETS = { 'shared/a': ['t0', 't1', 't2'], 'shared/b': ['t2', 't3', 't4'] };
const DELIVERIES = Object.entries(SECRETS).flatMap(([name, keys]) =>
  CLUSTERS.flatMap((cluster) => keys.map((key) => ({ cluster, key, name, field: `${cluster}_${key}` }))),
);
type Delivery = (typeof DELIVERIES)[number];
const NO_TOKEN = '00000000-0000-0000-0000-000000000000';
const TOKEN = /[\da-f-]{36}/g;

export const deliveriesOf = (cluster: Cluster, key: string): object[] =>
  DELIVERIES.filter((one) => one.cluster === cluster && one.key === key).map(({ name, field }) => ({
    secretsManager: { name, field },
  }));

/** A shared secret without its tokens. Neither the layout nor the long number would survive being parsed and printed. */
function foreignText(name: string, serial: number): string {
  const fields = DELIVERIES.filter((one) => one.name === name).map(
    ({ field }) => `"${field}": "${NO_TOKEN}"`,
  );
  return `{ "serial": ${serial},\n\t"account" :12345678901234567890,  ${fields.join(', ')} }\n`;
}

export const SHARED_SECRETS = Object.fromEntries(
  Object.keys(SECRETS).map((name) => [name, foreignText(name, 0)]),
);

const sharedFields = z.object({ serial: z.number() }).catchall(z.unknown());

/** M1 and M2: tokens go to the fields of shared secrets, which have another writer and their own consumers. */
export function deliveries(stage: Stage): Part {
  const { aws, without } = stage;
  const names = Object.keys(SECRETS);
  const work = { deliveries: 0, deliveriesOvertaken: 0, fieldCalls: 0 };
  let refusedFields = 0;

  const read = (SecretId: string) => aws.secrets.getSecretValue({ SecretId });
  const fieldsOf = (name: string) => sharedFields.parse(JSON.parse(read(name).SecretString));

  const tokenFor = ({ cluster, key }: Delivery): string => tokenIn(aws, secretOf(cluster, key)).secret_id;

  /** An answer that has Steward believe that every token is delivered. */
  function readAsIfDelivered(name: string): object {
    const fields = Object.fromEntries(DELIVERIES.map((delivery) => [delivery.field, tokenFor(delivery)]));
    return { ...read(name), SecretString: JSON.stringify(fields) };
  }

  /** It reads and writes in one turn of the event loop, so it loses nobody's update, as a conditional writer would not. */
  function raiseSerial(SecretId: string): void {
    const SecretString = read(SecretId).SecretString.replace(/\d+/, (serial) => String(Number(serial) + 1));
    aws.secrets.putSecretValue({ SecretId, SecretString });
    work.deliveriesOvertaken++;
  }

  async function consume(dice: Dice): Promise<void> {
    await sleep(dice.below(SECOND));
    const { cluster, name, field } = dice.pick(DELIVERIES);
    const held = String(fieldsOf(name)[field]);
    const answer = await tryToken(stage, cluster, held);
    // The grace runs from the rotation, so a field promises only that its token works for as long as it is there.
    if (answer === 'outage' || fieldsOf(name)[field] !== held) return;
    work.fieldCalls++;
    if (answer === 'refused') refusedFields++;
  }

  return {
    work,
    actors: [{ role: 'field consumer', copies: 5, act: consume }],
    onAwsCall({ action, input }) {
      const name = names.find((one) => one === input.SecretId);
      if (!name) return undefined;
      if (without.includes('delivery-check') && action.endsWith(':GetSecretValue'))
        return readAsIfDelivered(name);
      if (!action.endsWith(':UpdateSecretVersionStage')) return undefined;
      // The worst moment for another write is between Steward's read and its own.
      if (work.deliveries++ % 3 === 0) raiseSerial(name);
      if (!without.includes('conditional-write')) return undefined;
      const unconditional = { ...input, RemoveFromVersionId: read(name).VersionId };
      return aws.secrets.perform('UpdateSecretVersionStage', unconditional);
    },
    countHarm: () => ({
      refusedFields,
      lostUpdates: names.reduce((lost, name) => lost - fieldsOf(name).serial, work.deliveriesOvertaken),
      foreignFieldsChanged: names.filter(
        (name) =>
          read(name).SecretString.replace(TOKEN, NO_TOKEN) !== foreignText(name, fieldsOf(name).serial),
      ).length,
      fieldsNotCurrent: DELIVERIES.filter((one) => fieldsOf(one.name)[one.field] !== tokenFor(one)).length,
    }),
  };
}
