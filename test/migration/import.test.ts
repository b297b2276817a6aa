import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { AwsFault } from '../../sandbox/aws/stand-in.ts';
import { cliIn } from '../support/steward.ts';
import { startEstate } from '../tokens/estate.ts';
import { useProducts } from '../tokens/products.ts';

const products = useProducts();

test('import --tokens declares what can move, says what cannot, and sends no value anywhere', async () => {
  const { nomad } = products;
  const estate = await startEstate(nomad);
  await estate.rotate();
  const mint = (Name, more = {}) =>
    nomad.api('POST', '/v1/acl/token', { Name, Type: 'client', Policies: ['reader'], ...more });
  const twice = await mint('Déploiement: CI');
  const twin = await mint('deploiement ci', { Policies: ['reader', 'gone'], Global: true });
  const [buried, clashing, reserved] = [
    await mint(''),
    await mint('web'),
    await mint('credential', { Type: 'management', Policies: [] }),
  ];
  const empty = await mint('empty', { Policies: ['gone'] });
  const stranger = randomUUID();

  const prefix = `${estate.name}/`;
  const secrets = {
    ...Object.fromEntries(Array.from({ length: 110 }, (_, index) => [`${prefix}filler/${index}`, stranger])),
    [`${prefix}bare`]: `${twice.SecretID}\n`,
    [`${prefix}shared`]: JSON.stringify({
      a: twice.SecretID,
      b: twin.SecretID,
      nested: { token: buried.SecretID },
    }),
    [`${prefix}odd`]: `{"__proto__":"${clashing.SecretID}","t":"${buried.SecretID}","t":"${twice.SecretID}"}`,
    [`${prefix}env`]: `NOMAD_TOKEN=${buried.SecretID}`,
    [`${prefix}c/web`]: clashing.SecretID,
    [`${prefix}denied`]: reserved.SecretID,
    elsewhere: reserved.SecretID,
  };
  for (const [Name, SecretString] of Object.entries(secrets))
    estate.aws.secrets.createSecret({ Name, SecretString });
  estate.aws.intercept = ({ resource }) =>
    resource.includes('/denied') && Promise.reject(new AwsFault('AccessDeniedException'));
  await nomad.api('POST', '/v1/namespace/team', { Name: 'team' });
  await nomad.api('PUT', '/v1/var/app?namespace=team', { Items: { t: twin.SecretID } });
  estate.resetProxies();

  const steward = cliIn({ 'steward.yaml': estate.manifest }, estate.aws.env);
  const { status, stdout, stderr } = await steward('import', '--tokens', '--secrets', prefix);
  const inSecret = (name, field?) => ({ secretsManager: { name: prefix + name, field } });
  const policies = ['reader'];

  expect(status).toBe(0);
  expect(parse(stdout).clusters.c.tokens).toEqual({
    'deploiement-ci': { policies, deliver: [inSecret('bare'), inSecret('shared', 'a')] },
    'deploiement-ci-2': {
      policies,
      global: true,
      deliver: [
        inSecret('shared', 'b'),
        { nomadVariable: { cluster: 'c', namespace: 'team', path: 'app', item: 't' } },
      ],
    },
    token: { policies },
    'web-2': { policies, deliver: [inSecret('c/web'), inSecret('odd', '__proto__')] },
    'credential-2': { type: 'management' },
  });
  expect(loadManifest(parse(stdout)).warnings).toEqual([]);
  for (const warning of [
    'must read its secret or variable again within the grace (1h)',
    '"Bootstrap Token" is left out',
    `${empty.AccessorID} "empty" is left out`,
    `${twin.AccessorID} "deploiement ci" names a policy or a role that is gone`,
    `is part of field nested of the secret ${prefix}shared`,
    `is part of the secret ${prefix}env`,
    `"" is part of the repeated field t of the secret ${prefix}odd`,
    `CI" is part of the repeated field t of the secret ${prefix}odd`,
    `${prefix}denied was not searched`,
    '"credential" was found nowhere',
  ])
    expect(stderr).toContain(warning);
  const sent = JSON.stringify(estate.toCluster.calls);
  for (const secret of [
    stranger,
    ...[twice, twin, buried, clashing, reserved].map(({ SecretID }) => SecretID),
  ])
    expect(stdout + stderr + sent).not.toContain(secret);
  expect(estate.toCluster.calls.filter(({ method }) => method !== 'GET')).toEqual([]);

  expect(parse((await steward('import')).stdout).clusters.c.tokens).toBeUndefined();
  expect((await steward('import', '--secrets', prefix)).stderr).toContain('--secrets needs --tokens');
});

test('a second import neither drops a delivery nor reuses a key', async () => {
  const { nomad } = products;
  const deliver = [{ secretsManager: { name: 'old/ci' } }];
  const estate = await startEstate(nomad, { tokens: { ci: { policies: ['reader'], deliver } } });
  const old = await nomad.api('POST', '/v1/acl/token', { Name: 'ci', Type: 'client', Policies: ['reader'] });
  estate.aws.secrets.createSecret({ Name: 'old/ci', SecretString: old.SecretID });
  estate.aws.secrets.createSecret({ Name: 'old/odd', SecretString: JSON.stringify({ '': old.SecretID }) });
  await estate.rotate();
  const importAgain = () => estate.cli()('import', '--tokens', '--secrets', 'old/');

  const beside = await importAgain();
  expect(beside.stderr).toContain('Copy the new ones into it');
  expect(parse(beside.stdout).clusters.c.tokens).not.toHaveProperty('ci');
  expect(parse(beside.stdout).clusters.c.tokens['ci-2']).toEqual({ policies: ['reader'] });

  estate.declared.tokens = {};
  expect(await importAgain()).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('already delivers a token to the secret old/ci'),
  });
});

test("a Consul's tokens are looked for in Nomad's variables, whatever their paths", async () => {
  const { nomad, consul } = products;
  const estate = await startEstate(consul, { tokens: {} });
  estate.manifest.clusters.apps = {
    type: 'nomad',
    address: nomad.agent.address,
    credential: nomad.agent.token,
  };
  const { SecretID } = await consul.mintByHand('web');
  for (const path of ['team/web', 'team/shop/'])
    await nomad.api('PUT', `/v1/var/${path}`, { Items: { t: SecretID } });
  const { status, stdout, stderr } = await estate.cli()('import', '--tokens', '--cluster', 'c');

  expect([status, stderr]).toEqual([0, expect.stringContaining('team/shop/')]);
  expect(parse(stdout).clusters.c.tokens.web.deliver).toMatchObject([
    { nomadVariable: { path: 'team/web' } },
  ]);
});
