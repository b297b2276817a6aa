import { expect, it } from 'vitest';
import {
  api,
  expectQuiet,
  imported,
  jwtMethod,
  objectWrites,
  plan,
  postPolicy,
  proxy,
  PUBLIC_KEY,
  READ,
  sync,
  useCluster,
  WRITE,
} from './cluster.ts';

useCluster('nomad');

const postMethod = (Name: string, config: object) =>
  api('POST', 'acl/auth-method', {
    Name,
    Type: 'JWT',
    TokenLocality: 'local',
    MaxTokenTTL: '1h',
    Config: {
      JWTValidationPubKeys: [PUBLIC_KEY],
      SigningAlgs: ['ES256'],
      BoundAudiences: ['nomad'],
      ...config,
    },
  });
const fieldsIn = ({ changes }) => changes.flatMap(({ fields }) => fields.map(({ field }) => field));

it('a leeway that is turned off is imported, kept through a write, and shown before it is dropped', async () => {
  await postMethod('ci', { ExpirationLeeway: '-1ns' });
  const declaring = (config: object) => ({
    authMethods: { ci: jwtMethod([], { claimMappings: {}, ...config }) },
  });
  expect((await imported()).keys.authMethods.ci).toMatchObject({ config: { expirationLeeway: '-1ns' } });
  expect(fieldsIn(await plan(declaring({})))).toEqual(['config.expirationLeeway', 'owner']);

  const keys = declaring({ expirationLeeway: -1, boundIssuer: 'ci' });
  expect(fieldsIn(await sync(keys, { adopt: true }))).toEqual(['config.boundIssuer', 'owner']);
  expect((await api('GET', 'acl/auth-method/ci')).Config.ExpirationLeeway).toBe('-1ns');
  await expectQuiet(keys);
});

it('import leaves out, and names, what Nomad took and a manifest would refuse', async () => {
  await postMethod('fine', {});
  await postMethod('junk', { SigningAlgs: ['none'] });
  const { keys, logs } = await imported();
  expect(Object.keys(keys.authMethods)).toEqual(['fine']);
  expect(logs).toEqual([expect.stringMatching(/auth method junk is left out.*signingAlgs/)]);
});

it("a later Nomad's field is shown when a write would drop it, and only then (modelled)", async () => {
  await postPolicy('read');
  proxy.onCall = async ({ method, path }) =>
    method === 'GET' && path === '/v1/acl/policy/read'
      ? { status: 200, body: { ...(await api('GET', 'acl/policy/read')), Later: 'canary' } }
      : 'pass';
  expect(fieldsIn(await sync({ policies: { read: { rules: READ } } }))).toEqual(['owner']);
  expect(objectWrites()).toEqual([]);
  const planned = await plan({ policies: { read: { rules: WRITE } } });
  expect(fieldsIn(planned)).toEqual(['rules', 'Later']);
  expect(JSON.stringify(planned)).not.toContain('canary');
});
