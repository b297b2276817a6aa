import { describe, expect, test } from 'vitest';
import type { ProxiedCall, Verdict } from '../support/proxy.ts';
import { AFTER_GRACE, awsRefusal, isMint, startEstate, WITHIN_GRACE, type Estate } from './estate.ts';
import { TYPES, useProducts, type Product } from './products.ts';

const products = useProducts();

const FAULTS = ['fails', 'loses its reply', 'is the last before the run dies'] as const;
const refusal = ({ target }: ProxiedCall): Verdict =>
  target ? awsRefusal() : { status: 500, body: 'broken' };

/** Each starts a rotation and sees it through, a rerun included. `die` ends the run that is under way. */
const DRIVERS = {
  async 'the function'(estate: Estate, key: string) {
    const rotator = await estate.deployRotation();
    return { rotate: () => estate.rotateOnSchedule(key), die: () => rotator.kill() };
  },
  async 'the CLI'(estate: Estate, key: string) {
    await estate.rotate(key);
    let isDead = false;
    return {
      async rotate() {
        isDead = false;
        const { failures } = await estate.rotate(key);
        if (isDead) estate.resetProxies();
        if (failures.length > 0) expect((await estate.rotate(key)).failures).toEqual([]);
      },
      async die() {
        isDead = true;
        estate.toCluster.onCall = estate.toAws.onCall = () => 'drop';
      },
    };
  },
};

/** A hand-made token, and one of a manifest with the same name in another account. */
async function plantForeigners(product: Product, estate: Estate) {
  const twin = await startEstate(product, {}, { name: estate.name, account: '999999999999' });
  await twin.rotate();
  return [twin.stored().secret_id, (await product.mintByHand(`${estate.name}/c/ci`)).SecretID];
}

describe.each(TYPES)('on %s', (type) => {
  describe.each([
    ['a token', 'ci'],
    ["Steward's own credential (T6)", 'credential'],
  ])('rotating %s', { timeout: 300_000 }, (_, key) => {
    test.each(Object.keys(DRIVERS))('through %s keeps T1-T4 whichever call goes wrong', async (driver) => {
      const product = products[type];
      const isCredential = key === 'credential';
      const estate = await startEstate(product, isCredential && { tokens: {}, credentialRotation: {} });
      const works = isCredential ? product.manages : product.works;
      const foreigners = await plantForeigners(product, estate);
      const { rotate, die } = await DRIVERS[driver](estate, key);

      estate.resetProxies();
      await rotate();
      const length = estate.toCluster.calls.length + estate.toAws.calls.length;
      expect(length).toBeGreaterThanOrEqual(6);

      for (const fault of FAULTS) {
        for (let position = 0; position < length; position++) {
          const old = estate.stored(key);
          const seen = { calls: 0, faulted: '', lockedOut: false };
          estate.toCluster.onCall = estate.toAws.onCall = async (call) => {
            const isChosen = seen.calls++ === position;
            if (!(await works(estate.stored(key).secret_id))) seen.lockedOut = true;
            if (!isChosen) return 'pass';
            seen.faulted = `call ${position} (${call.target ?? call.path}) ${fault}`;
            if (fault === 'fails') return refusal(call);
            if (fault !== 'loses its reply') await die();
            return 'lose';
          };
          await rotate();
          estate.resetProxies();
          const [fresh, when] = [estate.stored(key), seen.faulted];
          expect(when).not.toBe('');

          expect(seen.lockedOut, `T1 when ${when}`).toBe(false);
          expect(fresh.accessor_id, when).not.toBe(old.accessor_id);
          expect((await estate.sweep({ ahead: WITHIN_GRACE })).failures, when).toEqual([]);
          expect(await works(old.secret_id), `T2 when ${when}`).toBe(true);
          expect((await estate.sweep({ ahead: AFTER_GRACE })).failures, when).toEqual([]);
          expect(await estate.live(key), `T3 when ${when}`).toEqual([fresh.accessor_id]);
          expect(await works(fresh.secret_id), `T1 after ${when}`).toBe(true);
        }
      }
      for (const secret of [...foreigners, product.agent.token])
        expect(await product.works(secret), 'T4').toBe(true);
    });
  });

  test.each(['ci', 'credential'])(
    'two rotations of %s beside a sweep keep T1-T4 whichever call goes wrong',
    async (key) => {
      const product = products[type];
      const estate = await startEstate(
        product,
        key === 'credential' && { tokens: {}, credentialRotation: {} },
      );
      const foreigners = await plantForeigners(product, estate);
      await estate.rotate(key);
      const together = () => Promise.all([estate.rotate(key), estate.rotate(key), estate.sweep()]);

      for (let position = 0, isReached = true; isReached; position++) {
        const published = new Set<string>([estate.stored(key).secret_id]);
        const seen = { calls: 0, lockedOut: false };
        estate.toCluster.onCall = estate.toAws.onCall = async (call) => {
          const isChosen = seen.calls++ === position;
          const { secret_id } = estate.stored(key);
          published.add(secret_id);
          if (!(await product.works(secret_id))) seen.lockedOut = true;
          return isChosen ? (position % 2 ? 'lose' : refusal(call)) : 'pass';
        };
        const [first, second] = await together();
        estate.resetProxies();
        isReached = seen.calls > position;

        expect(seen.lockedOut, `T1 at call ${position}`).toBe(false);
        expect([...first.rotated, ...second.rotated]).toContain(`c/${key}`);
        // The loser may have left AWSPENDING behind, which a rerun takes over.
        expect((await estate.rotate(key)).failures).toEqual([]);
        await estate.sweep({ ahead: WITHIN_GRACE });
        for (const secret of published)
          expect(await product.works(secret), `T2 at call ${position}`).toBe(true);
        await estate.sweep({ ahead: AFTER_GRACE });
        expect(await estate.live(key), `T3 at call ${position}`).toEqual([estate.stored(key).accessor_id]);
      }
      for (const secret of foreigners) expect(await product.works(secret), 'T4').toBe(true);
    },
  );

  test('T3: after 50 rotations that lose replies or die, one sweep leaves only the current token', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    for (let round = 0; round < 50; round++) {
      let mints = 0;
      estate.toCluster.onCall = (call) => (isMint(call) && mints++ === 0 ? 'lose' : 'pass');
      estate.toAws.onCall = (call) => (round % 2 && mints > 0 ? refusal(call) : 'pass');
      await estate.rotate();
    }
    estate.resetProxies();
    await estate.rotate();
    expect((await estate.live()).length).toBeGreaterThan(50);

    await estate.sweep({ ahead: AFTER_GRACE });
    expect(await estate.live()).toEqual([estate.stored().accessor_id]);
  });
});
