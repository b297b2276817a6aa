import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { startProxy } from '../support/proxy.ts';
import { AFTER_GRACE, isMint, startEstate, statesIn } from './estate.ts';
import { TYPES, useProducts } from './products.ts';

const products = useProducts();
const staging = useProducts();

describe.each(TYPES)('on %s', (type) => {
  async function holding(SecretString: string) {
    const estate = await startEstate(products[type]);
    estate.aws.secrets.createSecret({ Name: estate.secretOf(), SecretString });
    return estate;
  }

  test.each([
    ['other keys', () => '{"nomad_token":"x","pager_key":"hunter2"}'],
    ['a password', () => 'hunter2'],
    ['a password under secret_id', () => '{"secret_id":"hunter2"}'],
    ['a list', () => '["hunter2"]'],
    ["another cluster's token", () => staging[type].agent.token],
    [
      'a working token and more',
      () => JSON.stringify({ SecretID: products[type].agent.token, key: 'hunter2' }),
    ],
  ])('O1: a secret that holds %s is left whole, and no password goes to the cluster', async (_, value) => {
    const estate = await holding(value());
    const before = estate.describe();
    const refusal = [{ code: 'foreign-secret', message: expect.stringContaining('`deliver`') }];

    expect(await estate.sweep()).toMatchObject({
      tokens: [{ state: 'foreign', healthy: false }],
      failures: refusal,
    });
    expect(await estate.rotate('ci', { revokeOld: true })).toMatchObject({ rotated: [], failures: refusal });
    expect(estate.describe()).toEqual(before);
    expect(estate.toCluster.calls.filter(isMint)).toEqual([]);
    expect(JSON.stringify(estate.toCluster.calls)).not.toContain('hunter2');

    expect((await estate.sweep({ overwrite: true })).rotated).toEqual(['c/ci']);
    expect(statesIn(await estate.sweep())).toEqual({ 'c/ci': 'healthy' });
  });

  test('R3: a secret that holds a bare token is refused, since its readers would not understand JSON', async () => {
    const { SecretID } = await products[type].mintByHand('by hand');
    const estate = await holding(`${SecretID}\n`);

    expect((await estate.sweep()).failures).toMatchObject([
      { code: 'foreign-secret', message: expect.stringMatching(/hand-made token.*`deliver`/) },
    ]);
    expect((await estate.rotate('ci', { overwrite: true })).rotated).toEqual(['c/ci']);
    await estate.sweep({ ahead: AFTER_GRACE });
    expect(await products[type].works(SecretID)).toBe(true);
  });

  test("O1: a secret that has had a token minted for it stays Steward's, unless someone has put keys there", async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf(), SecretString: 'oops' });
    expect(await estate.sweep()).toMatchObject({ tokens: [{ state: 'unrotated' }], rotated: ['c/ci'] });

    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf(), SecretString: '{"password":1}' });
    expect(await estate.sweep()).toMatchObject({ tokens: [{ state: 'foreign' }], rotated: [] });
  });

  test("R3: a rotation keeps a key that was added to Steward's JSON, as it was written", async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    const added = '"account":12345678901234567890.50';
    const SecretString = estate.valueOf(estate.secretOf()).replace('{', `{${added},`);
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf(), SecretString });
    await estate.rotate();

    expect(estate.stored().secret_id).not.toBe(JSON.parse(SecretString).secret_id);
    expect(estate.valueOf(estate.secretOf())).toContain(added);
    expect(await products[type].works(estate.stored().secret_id)).toBe(true);
  });

  test('init says once that the token which it replaces in the secret stays valid', async () => {
    const estate = await startEstate(products[type]);
    const { token } = products[type].agent;
    const { stderr } = await estate.cli({ NOMAD_TOKEN: token, CONSUL_HTTP_TOKEN: token })('init', 'c');

    expect(stderr.match(/stays valid/g)).toHaveLength(1);
  });

  test('O1: the functions leave a shared secret whole, and only --overwrite overrides them', async () => {
    const shared = '{"pager_key":"y"}';
    const estate = await holding(shared);
    await estate.rotateOnSchedule('ci', { RotationLambdaARN: estate.deploy('rotate-token').arn });

    expect(estate.aws.events[0]?.Detail.error).toMatchObject({ code: 'foreign-secret' });
    await expect(estate.deploy('sweep-tokens').invoke({ rotate: ['c/ci'] })).rejects.toThrow(/left as it is/);
    expect((await estate.rotate()).failures).toMatchObject([{ code: 'foreign-secret' }]);
    expect(estate.valueOf(estate.secretOf())).toBe(shared);
    expect((await estate.rotate('ci', { overwrite: true })).rotated).toEqual(['c/ci']);
  });

  test("O1: a database's own rotation is not started for its password", async () => {
    const estate = await holding('hunter2');
    const rotation = {
      RotationEnabled: true,
      RotationLambdaARN: 'arn:aws:lambda:us-east-1:1:function:postgres',
    };
    estate.aws.intercept = ({ action }) =>
      action.endsWith('DescribeSecret') && { ...estate.describe(), ...rotation };

    expect((await estate.rotate()).failures).toMatchObject([{ code: 'foreign-secret' }]);
    expect(estate.aws.calls.map(({ action }) => action)).not.toContain('secretsmanager:RotateSecret');
  });

  test('O1: init leaves a foreign value whole', async () => {
    const estate = await startEstate(products[type]);
    estate.aws.secrets.putSecretValue({ SecretId: estate.secretOf('credential'), SecretString: 'hunter2' });
    const before = estate.describe('credential');
    const token = new Sensitive(products[type].agent.token);

    for (const bootstrap of [false, true])
      await expect(estate.init({ token, bootstrap })).rejects.toMatchObject({ code: 'foreign-secret' });
    expect(estate.describe('credential')).toEqual(before);
    expect(await estate.init({ token, overwrite: true })).toMatchObject({ minted: true });
  });

  test("O1: a token does not take the place of another manifest's credential, and init mends one that did", async () => {
    const estate = await startEstate(products[type], { credentialRotation: {} });
    await estate.init();
    const credential = estate.stored('credential');
    const own = structuredClone(estate.manifest);
    const other = `${estate.name}-other`;
    estate.aws.secrets.createSecret({ Name: other, SecretString: products[type].agent.token });
    estate.manifest.name = other;
    estate.declared.credential = { secret: other };
    delete estate.declared.credentialRotation;
    estate.declared.tokens.ci.secretName = estate.secretOf('credential');

    expect((await estate.rotate('ci', { revokeOld: true })).failures).toMatchObject([
      { code: 'foreign-secret' },
    ]);
    expect((await estate.sweep()).failures).toMatchObject([
      { code: 'foreign-secret', message: expect.stringContaining(`the manifest ${estate.name},`) },
    ]);
    expect(estate.stored('credential')).toEqual(credential);
    expect(await products[type].manages(credential.secret_id)).toBe(true);

    await estate.rotate('ci', { overwrite: true });
    Object.assign(estate.manifest, own);
    const token = new Sensitive(products[type].agent.token);
    await expect(estate.init({ token })).rejects.toMatchObject({ code: 'foreign-secret' });
    expect(await estate.init({ token, overwrite: true })).toMatchObject({ minted: true });
    expect(await products[type].manages(estate.stored('credential').secret_id)).toBe(true);
  });

  test("R7: with staging's variables in the shell, every command refuses, and no token goes there", async () => {
    const estate = await startEstate(products[type]);
    await estate.init();
    await estate.rotate();
    const before = [estate.describe(), estate.describe('credential')];
    const { token } = staging[type].agent;
    const { address, calls, stop } = await startProxy(staging[type].agent.address);
    onTestFinished(stop);
    const env = {
      NOMAD_ADDR: address,
      NOMAD_TOKEN: token,
      CONSUL_HTTP_ADDR: address,
      CONSUL_HTTP_TOKEN: token,
    };
    const refused = {
      status: 1,
      stderr: expect.stringMatching(/holds a token of .* does not know.*--overwrite/),
    };

    delete estate.declared.address;
    const notSent = { status: 1, stderr: expect.stringMatching(/holds a token of .* was not sent/) };
    for (const command of ['init c', 'plan', 'exec c/credential -- true'])
      expect(await estate.cli(env)(...command.split(' '))).toMatchObject(notSent);
    expect(calls).toEqual([]);
    delete estate.declared.credential;
    const steward = estate.cli(env);
    expect(await steward('rotate', '--all')).toMatchObject(refused);
    expect(await steward('sweep')).toMatchObject(refused);
    expect(await steward('exec', 'c/ci', '--', 'true')).toMatchObject(notSent);
    expect(JSON.stringify(calls)).not.toContain(estate.stored().secret_id);
    expect([estate.describe(), estate.describe('credential')]).toEqual(before);
    expect(await staging[type].accessors(estate.name)).toEqual([]);

    expect((await steward('rotate', 'c/ci', '--overwrite')).status).toBe(0);
    expect(await staging[type].works(estate.stored().secret_id)).toBe(true);
  });

  test('O2: a new address of the same cluster is followed, and a deployed function follows its manifest anywhere', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    estate.declared.address = products[type].agent.address;
    expect(await estate.sweep()).toMatchObject({ tokens: [{ state: 'outdated' }], rotated: ['c/ci'] });

    estate.declared.address = staging[type].agent.address;
    estate.aws.secrets.putSecretValue({
      SecretId: estate.secretOf('credential'),
      SecretString: staging[type].agent.token,
    });
    await estate.rotateOnSchedule('ci', { RotationLambdaARN: estate.deploy('rotate-token').arn });
    expect(await staging[type].works(estate.stored().secret_id)).toBe(true);
  });

  test('O2: --via keeps the declared address, and is refused if it leads to another cluster', async () => {
    const estate = await startEstate(products[type]);
    await estate.rotate();
    estate.resetProxies();
    const steward = estate.cli();
    const tunnel = `--via=c=${products[type].agent.address}`;

    expect(await steward(tunnel, 'sweep')).toMatchObject({
      status: 0,
      stdout: '0 tokens rotated, 0 revoked.\n',
    });
    expect((await steward(tunnel, 'rotate', '--all')).status).toBe(0);
    expect(estate.stored().address).toBe(estate.declared.address);
    expect(estate.toCluster.calls).toEqual([]);
    expect((await steward('--via', 'd=http://127.0.0.1:1', 'sweep')).stderr).toMatch(/no cluster "d"/);
    expect((await steward('--via', 'c', 'sweep')).stderr).toMatch(/CLUSTER=URL/);

    estate.declared.credential = staging[type].agent.token;
    const astray = await estate.cli()(`--via=c=${staging[type].agent.address}`, 'sweep');
    expect(astray).toMatchObject({ status: 1, stderr: expect.stringMatching(/does not know/) });
    expect(await products[type].works(estate.stored().secret_id)).toBe(true);
  });

  test('a token that moves to another cluster of the manifest is revoked where it was', async () => {
    const estate = await startEstate(products[type], {
      tokens: { ci: { policies: 'reader', secretName: 'moving' } },
    });
    await estate.rotate();
    const old = JSON.parse(estate.valueOf('moving'));
    const { address, token } = staging[type].agent;
    estate.manifest.clusters.d = { ...estate.declared, address, credential: token };
    estate.declared.tokens = {};

    expect((await estate.sweep({ overwrite: true })).rotated).toEqual(['d/ci']);
    expect((await estate.sweep({ ahead: AFTER_GRACE })).revoked).toMatchObject([
      { cluster: 'c', accessorId: old.accessor_id },
    ]);
  });
});

test.each([
  ['whole', 'credential', (arn) => arn],
  ['with no suffix', 'credential', (arn) => arn.slice(0, -7)],
  ['with no suffix, and a name that seems to end in one', 'nomad-server', (arn) => arn.slice(0, -7)],
])("a credential's ARN may be given %s", async (_, Name, written) => {
  const estate = await startEstate(products.nomad, { tokens: {} });
  const { ARN } = estate.aws.secrets.createSecret({ Name, SecretString: products.nomad.agent.token });
  estate.declared.credential = { secret: written(ARN) };
  expect(await estate.init()).toMatchObject({ minted: true });
  expect(await estate.deploy('sweep-tokens').invoke({})).toMatchObject({ warnings: [], revoked: [] });

  const first = JSON.parse(estate.valueOf(ARN));
  estate.declared.credentialRotation = {};
  await estate.deployRotation();
  expect(await estate.sweep({ ahead: AFTER_GRACE })).toMatchObject({
    tokens: [{ state: 'healthy' }],
    revoked: [{ accessorId: first.accessor_id }],
    warnings: [],
  });
});

test('init does not make a secret that is given by its ARN', async () => {
  const secret = `arn:aws:secretsmanager:us-east-1:123456789012:secret:${randomUUID()}`;
  const estate = await startEstate(products.nomad, { credential: { secret } });

  await expect(estate.init()).rejects.toThrow(/does not exist. Check its ARN/);
});
