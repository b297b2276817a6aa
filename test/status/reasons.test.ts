import { expect, test } from 'vitest';
import { HOUR } from '../../lib/core/clock.ts';
import { cliIn } from '../support/steward.ts';
import { startEstate } from '../tokens/estate.ts';
import { TYPES, useProducts } from '../tokens/products.ts';

const products = useProducts();
const PRINT = (...names: string[]) => [
  '--',
  process.execPath,
  '-p',
  `JSON.stringify([${names.map((name) => `process.env.${name}`).join()}])`,
];

/** Runs what a status printed, word for word. */
async function follow(steward, printed: string) {
  const commands = [...printed.matchAll(/^ {2}(?:Run|Then): +steward (.*)/gm)].map(([, words]) => words);
  expect(commands).not.toEqual([]);
  for (const words of commands) expect(await steward(...words.split(' '))).toMatchObject({ status: 0 });
}

test('each unhealthy token has its reason, its owner and a command that mends it', async () => {
  const reader = { policies: ['reader'] };
  const tokens: any = {
    ci: { ...reader, owner: 'platform' },
    cd: { ...reader, owner: 'platform' },
    wide: { ...reader },
    job: { ...reader, deliver: [{ nomadVariable: { path: 'status/job' } }] },
  };
  const estate = await startEstate(products.nomad, { tokens });
  await estate.rotate();
  for (const key of ['ci', 'cd'])
    await products.nomad.api('DELETE', `/v1/acl/token/${estate.stored(key).accessor_id}`);
  await products.nomad.api('DELETE', '/v1/var/status/job');
  tokens.wide.global = true;
  const steward = cliIn({ 'prod.yaml': estate.manifest }, estate.aws.env);

  const { status, stdout } = await steward('-f', 'prod.yaml', 'status');
  expect(status).toBe(1);
  expect(stdout.split('\n\n').slice(1).join('\n\n')).toMatchInlineSnapshot(`
    "c/ci, c/cd are dead
      Why:    It was deleted, or lost when a snapshot was restored, and whoever uses it gets 403.
      Owner:  platform
      Run:    steward rotate c/ci c/cd -f prod.yaml

    c/wide is outdated
      Why:    It differs from the manifest in global.
      Run:    steward rotate c/wide -f prod.yaml

    c/job is undelivered
      Why:    It works, but has not reached status/job in c/default (item token).
      Run:    steward sweep --cluster c -f prod.yaml

    \`steward status --all -f prod.yaml\` also checks credentials, certificates, volumes and drift.
    "
  `);
  await follow(steward, stdout);
  expect((await steward('-f', 'prod.yaml', 'status')).status).toBe(0);
});

test('says which tokens still work, which policy is gone, and when the credential is refused', async () => {
  const estate = await startEstate(products.nomad, { tokens: { ci: { policies: ['brief'] } } });
  const explained = async (more = {}) => (await estate.sweep({ dryRun: true, ...more })).tokens[0];
  await products.nomad.addPolicy('brief');
  await estate.rotate();

  expect(await explained()).not.toHaveProperty('reason');
  expect((await explained({ ahead: 10 * HOUR })).reason).toMatch(/still works, but its rotation is late/);
  expect((await explained({ ahead: 25 * HOUR })).reason).toMatch(/^It has expired/);

  await products.nomad.api('DELETE', '/v1/acl/policy/brief');
  expect(await explained()).toMatchObject({
    reason: expect.stringMatching(/^It names policy brief, which c lacks. First correct/),
    commands: ['steward apply --only acl --cluster c', 'steward rotate c/ci'],
  });

  estate.declared.credential = '00000000-0000-4000-8000-000000000000';
  expect(await explained()).toMatchObject({ state: 'unknown', commands: ['steward init c'] });
});

test('--remote --name works in an empty folder, on a deployment that has only tokens', async () => {
  const estate = await startEstate(products.nomad);
  await estate.deployRotation();
  estate.deploy('sweep-tokens');
  const steward = cliIn({}, estate.aws.env);
  const byName = (...args: string[]) => steward(...args, '--remote', '--name', estate.name);
  await products.nomad.api('DELETE', `/v1/acl/token/${estate.stored().accessor_id}`);

  const { stdout } = await byName('status');
  expect(stdout).toContain(`steward rotate c/ci --remote --name ${estate.name}\n`);
  await follow(steward, stdout);
  expect(await byName('status', '--all')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/c: credential +healthy/),
    stderr: '',
  });
  expect(await byName('plan', '--detailed-exitcode')).toEqual({
    status: 0,
    stdout: 'No changes.\n',
    stderr: '',
  });
  expect((await byName('rotate', '--all')).stdout).toContain('rotated  c/ci');

  for (const command of ['plan', 'status --all'])
    expect(await steward(...command.split(' '), '--remote', '--name', 'misspelt')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('Check --name'),
    });
});

test.each([
  ['status --name prod', /--name needs --remote/],
  ['status --remote --name prod:1', /--name .*up to 32 letters/],
  ['status --remote', /or the deployment's name with --name/],
  ['exec --secret prod/apps/ci', /-- COMMAND/],
  ['exec apps/ci nomad status -verbose', /unknown option.*\n.*goes after --/],
  ['exec apps/ci nomad alloc logs -f 1a2b', /was taken for Steward's own/],
  ['exec --secret prod/apps/ci apps/ci -- true', /-- COMMAND/],
])('%s is refused', async (command, message) => {
  expect(await cliIn({})(...command.split(' '))).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(message),
  });
});

test.each(TYPES)("exec --secret sets %s's variables, and leaves the other product's", async (type) => {
  const estate = await startEstate(products[type]);
  await estate.rotate();
  const steward = cliIn({}, { ...estate.aws.env, NOMAD_TOKEN: 'mine', CONSUL_HTTP_TOKEN: 'mine' });
  const names = ['NOMAD_TOKEN', 'NOMAD_ADDR', 'CONSUL_HTTP_TOKEN', 'CONSUL_HTTP_ADDR'];
  const variables = async (...flags: string[]) =>
    JSON.parse((await steward('exec', '--secret', estate.secretOf(), ...flags, ...PRINT(...names))).stdout);
  const { secret_id, address } = estate.stored();
  const expected = type === 'nomad' ? [secret_id, address, 'mine', null] : ['mine', null, secret_id, address];

  expect(await variables()).toEqual(expected);
  estate.resetProxies();
  expect([await variables('--type', type), estate.toCluster.calls]).toEqual([expected, []]);
  expect((await steward('exec', '--secret', estate.secretOf('credential'), '--', 'true')).stderr).toMatch(
    /holds no token that Steward has rotated/,
  );
});
