import { afterAll, beforeAll, expect, test } from 'vitest';
import { applyAcl } from '../../lib/sync/apply.ts';
import { planAcl } from '../../lib/sync/plan.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { AFTER_GRACE, startEstate, WITHIN_GRACE } from './estate.ts';
import { productOf, type Product } from './products.ts';

const Region = 'eu-west-1';
const LATER = 3 * AFTER_GRACE;

let nomad: Product;
beforeAll(async () => {
  nomad = productOf('nomad', await startNomad());
  await nomad.api('POST', '/v1/acl/policy/reader', { Name: 'reader', Rules: 'node { policy = "read" }' });
});
afterAll(() => nomad?.agent.stop());

test.each([
  ['its own secret', 'InProgress'],
  ['its own secret', 'Failed'],
  ['a delivered secret', 'InProgress'],
  ['a delivered secret', 'Failed'],
] as const)(
  'R4: a replica of %s that is %s keeps its token alive, and then gets a whole grace',
  async (which, Status) => {
    const isOwn = which === 'its own secret';
    const deliver = isOwn ? [] : [{ secretsManager: { name: 'theirs' } }];
    const estate = await startEstate(nomad, { tokens: { ci: { policies: ['reader'], deliver } } });
    estate.aws.secrets.createSecret({ Name: 'theirs' });
    await estate.rotate();
    const old = estate.stored().secret_id;
    const replicas = estate.aws.secrets.replicasOf(isOwn ? estate.secretOf() : 'theirs');
    replicas.setReplica({ Region, Status });
    await estate.rotate();

    const { tokens, warnings, failures } = await estate.sweep({ ahead: LATER });
    expect(replicas.readReplica(Region).SecretString).toContain(old);
    expect(await nomad.works(old)).toBe(true);
    expect(warnings.join()).toMatch(/has not reached the replica of \S+ in eu-west-1/);
    expect(tokens).toMatchObject([{ state: Status === 'Failed' ? 'undelivered' : 'healthy' }]);
    expect(failures).toHaveLength(Status === 'Failed' ? 1 : 0);

    replicas.setReplica({ Region, Status: 'InSync' });
    await estate.sweep({ ahead: LATER });
    await estate.sweep({ ahead: LATER + WITHIN_GRACE });
    expect(await nomad.works(old)).toBe(true);
    expect((await estate.sweep({ ahead: LATER + AFTER_GRACE })).failures).toEqual([]);
    expect(await nomad.works(old)).toBe(false);
  },
);

test('R4: a variable that holds a copy in base64 keeps its token alive', async () => {
  const estate = await startEstate(nomad);
  await estate.rotate();
  const old = estate.stored().secret_id;
  const token = { secret: estate.secretOf(), field: 'secret_id', encoding: 'base64' };
  estate.declared.variables = { encoded: { items: { token } } };
  const run = estate.run();
  await applyAcl(run, await planAcl(run, {}));
  await estate.rotate();

  await estate.sweep({ ahead: LATER });
  expect(await nomad.works(old)).toBe(true);
});
