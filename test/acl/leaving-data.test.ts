import { expect, it } from 'vitest';
import { isFault } from '../../lib/reconcile/plan.ts';
import { cliIn } from '../support/steward.ts';
import {
  api,
  attempt,
  expectQuiet,
  manifestWith,
  namesOf,
  plan,
  READ,
  sync,
  useCluster,
  variables,
} from './cluster.ts';

useCluster('nomad');

const shop = (items: object) => ({ variables: { shop: { items } } });

it('R3, R2: an item that someone else wrote is taken only under `adopt`, and a rollback leaves it', async () => {
  await api('PUT', 'var/shop', { Items: { key: 'theirs' } });
  await sync(shop({ mode: 'live' }));
  expect((await attempt(shop({ mode: 'live', key: 'ours' }))).outcomes).toEqual([
    'blocked update variable shop',
  ]);
  await sync(shop({ mode: 'live', key: 'theirs', added: '1' }));
  await sync({ ...shop({ mode: 'live' }), prune: true });
  await expectQuiet({ ...shop({ mode: 'live' }), prune: true });
  expect(await variables()).toEqual({ 'default/shop': { key: 'theirs', mode: 'live' } });
});

it("R3: a bare declaration does not erase a namespace's description", async () => {
  await api('POST', 'namespace/theirs', { Name: 'theirs', Description: 'Payments' });
  expect((await attempt({ namespaces: { theirs: {} } })).outcomes).toEqual([
    'blocked update namespace theirs',
  ]);
});

it('R1: offboarding a team names its job and all that is left, and the policy `anonymous` ends', async () => {
  const variable = { namespace: 'pay', items: { password: 'x' } };
  await sync({
    namespaces: { pay: {} },
    variables: { 'nomad/jobs/till': variable },
    policies: { anonymous: { rules: READ } },
  });
  const TaskGroups = [{ Name: 'g', Tasks: [{ Name: 't', Driver: 'docker', Config: { image: 'none' } }] }];
  await api('POST', 'jobs', { Job: { ID: 'till', Namespace: 'pay', Datacenters: ['nowhere'], TaskGroups } });

  const { outcomes, changes } = await sync({});
  expect(outcomes.toSorted()).toEqual([
    'applied delete policy anonymous',
    'left delete namespace pay',
    'left delete variable nomad/jobs/till@pay',
  ]);
  expect(changes.filter(({ left }) => left).filter(isFault)).toEqual([]);
  expect(await namesOf('policy')).toEqual([]);
  expect((await plan({}, { prune: true })).warnings).toContainEqual(
    expect.stringMatching(/variable .* is losing its items.* job till/),
  );

  const steward = cliIn({ 'steward.yaml': manifestWith({ disown: 'namespace/pay' }) });
  expect((await steward('apply', '--yes', '--prune')).status).toBe(0);
  expect((await steward('plan')).stdout).toBe('No changes.\n');
});

it("A1: a driver that moves from enabled to disabled changes the namespace's hash, by which other regions copy it", async () => {
  const keys = (enabledTaskDrivers: string[], disabledTaskDrivers: string[]) => ({
    namespaces: { locked: { capabilities: { enabledTaskDrivers, disabledTaskDrivers } } },
  });
  await sync(keys(['exec', 'raw_exec'], []));
  const { Hash } = await api('GET', 'namespace/locked');
  await sync(keys(['exec'], ['raw_exec']));
  expect((await api('GET', 'namespace/locked')).Hash).not.toBe(Hash);
  await expectQuiet(keys(['exec'], ['raw_exec']));
  await sync({ disown: 'namespace/locked' });
});

it('A1: more items than the ledger has room for are refused before any is written', async () => {
  const items = Object.fromEntries(
    Array.from({ length: 110 }, (_, index) => [`the_name_of_an_item_number_${index}`, 'x']),
  );
  const many = Object.fromEntries(Array.from({ length: 320 }, (_, index) => [`v${index}`, { items }]));
  expect((await attempt({ variables: many })).failures).toMatchObject([{ code: 'too-many' }]);
  expect(await variables()).toEqual({});
});
