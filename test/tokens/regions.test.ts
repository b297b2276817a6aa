import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { systemClock } from '../../lib/core/clock.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { AFTER_GRACE, startEstate } from './estate.ts';
import { productOf, type Product } from './products.ts';

let main: Product, far: Product;
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

beforeAll(async () => {
  main = productOf('nomad', await startNomad());
  await main.addPolicy('reader');
  far = productOf('nomad', await startNomad({ federateWith: main.agent }));
  await eventually(() => main.api('GET', '/v1/acl/policy/reader?region=secondary'));
});
afterAll(() => Promise.all([main.agent.stop(), far.agent.stop()]));

/** A cluster in the secondary region, reached through the authoritative one. */
async function rotatedTwice(global: boolean) {
  const estate = await startEstate(main, {
    region: 'secondary',
    tokens: { ci: { policies: 'reader', global } },
  });
  expect((await estate.rotate('ci', { clock: systemClock })).failures).toEqual([]);
  const old = estate.stored();
  expect((await estate.rotate('ci', { clock: systemClock })).failures).toEqual([]);
  return { estate, old: old.secret_id, fresh: estate.stored().secret_id };
}

test('a local token is minted, tested and revoked in its own region', async () => {
  const { estate, old, fresh } = await rotatedTwice(false);
  expect(estate.stored().region).toBe('secondary');
  expect([await far.works(old), await far.works(fresh), await main.works(fresh)]).toEqual([
    true,
    true,
    false,
  ]);

  expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toEqual([]);
  expect([await far.works(old), await far.works(fresh)]).toEqual([false, true]);
});

test("O2: another region's token is not put in a local one's place", async () => {
  const { estate, fresh } = await rotatedTwice(false);
  delete estate.declared.region;

  expect((await estate.sweep()).failures).toMatchObject([{ code: 'other-cluster' }]);
  expect(estate.stored().secret_id).toBe(fresh);
});

test('a global token works in both regions when it is published, and in neither once it is revoked', async () => {
  const { estate, old, fresh } = await rotatedTwice(true);
  expect([await main.works(fresh), await far.works(fresh)]).toEqual([true, true]);

  expect((await estate.sweep({ ahead: AFTER_GRACE })).failures).toEqual([]);
  await eventually(async () => expect([await main.works(old), await far.works(old)]).toEqual([false, false]));
  expect([await main.works(fresh), await far.works(fresh)]).toEqual([true, true]);
});

test("one manifest's sweep over both regions revokes a global token once, and each local one where it lives", async () => {
  const tokens = { everywhere: { policies: 'reader', global: true }, here: { policies: 'reader' } };
  const estate = await startEstate(main, { tokens });
  estate.manifest.clusters.far = { ...estate.declared, region: 'secondary' };
  for (const _ of [1, 2])
    expect((await estate.rotate(undefined, { clock: systemClock })).failures).toEqual([]);

  const { revoked, failures } = await estate.sweep({ ahead: AFTER_GRACE });
  expect([revoked.length, failures]).toEqual([4, []]);
  await eventually(async () => {
    for (const region of [main, far])
      expect(await region.accessors(`:secret:${estate.name}/`)).toHaveLength(3);
  });
});
