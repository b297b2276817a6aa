import * as z from 'zod';
import type { Part, Stage } from './part.ts';

const PATH = 'nomad/jobs/shop';
const ROUTE = `/v1/var/${PATH}`;
const SECRET = 'database';
const DECLARED = { mode: 'live' };
const FOREIGN = { by_hand: 'stays' };

const loginOf = (change: number): object => ({ user: `user ${change}`, password: `password ${change}` });

export const VARIABLES = { [PATH]: { itemsFrom: { secret: SECRET }, items: DECLARED } };
export const FOLLOWED_SECRETS = { [SECRET]: JSON.stringify(loginOf(0)) };

const variable = z.object({ Items: z.record(z.string(), z.string()), ModifyIndex: z.number() });

/** A4: a variable follows a secret that keeps changing, beside a person's item and another writer's. */
export async function variables({ nomad: { api }, aws, without }: Stage): Promise<Part> {
  const work = { secretChanges: 0, variableWrites: 0, variableWritesOvertaken: 0 };
  /** The highest serial that Nomad has confirmed. A write whose leader died may have stored a higher one. */
  let confirmed = 0;
  let lostItems = 0;

  async function read(): Promise<z.output<typeof variable>> {
    const least = confirmed;
    const found = variable.parse(await api('GET', ROUTE));
    if (Number(found.Items.serial ?? 0) < least) lostItems++;
    return found;
  }

  async function raiseSerial(more: object = {}): Promise<void> {
    const { Items, ModifyIndex } = await read();
    const serial = Number(Items.serial ?? 0) + 1;
    await api('PUT', `${ROUTE}?cas=${ModifyIndex}`, { Items: { ...Items, ...more, serial: String(serial) } });
    confirmed = Math.max(confirmed, serial);
  }

  function changeSecret(): void {
    const SecretString = JSON.stringify(loginOf(++work.secretChanges));
    aws.secrets.putSecretValue({ SecretId: SECRET, SecretString });
  }

  await raiseSerial(FOREIGN);
  return {
    work,
    // The syncs are those of acl.ts.
    actors: [{ role: 'database', pause: 5, act: changeSecret }],
    async onClusterCall({ method, path, body }) {
      if (method !== 'PUT' || !path.startsWith(ROUTE)) return undefined;
      // The worst moment for another write is between Steward's read and its own.
      if (work.variableWritesOvertaken < ++work.variableWrites / 3)
        await raiseSerial().then(
          () => work.variableWritesOvertaken++,
          () => undefined,
        );
      if (!without.includes('check-and-set')) return undefined;
      return { status: 200, body: await api('PUT', ROUTE, JSON.parse(body)) };
    },
    async countHarm() {
      const { Items } = await read();
      const wanted = Object.entries({ ...DECLARED, ...FOREIGN, ...loginOf(work.secretChanges) });
      return { lostItems, wrongItems: wanted.filter(([item, value]) => Items[item] !== value).length };
    },
  };
}
