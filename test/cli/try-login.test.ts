import { expect, it } from 'vitest';
import { basic, bind, jwtMethod } from '../acl/declarations.ts';
import { cliIn } from '../support/steward.ts';

const apps = {
  type: 'nomad',
  ...basic,
  authMethods: { ci: jwtMethod([bind('web', 'dev'), bind('ops', '', 'management')]), others: jwtMethod() },
};
const mesh = {
  type: 'consul',
  authMethods: {
    k8s: {
      type: 'kubernetes',
      config: { host: 'https://k8s.invalid', serviceAccountJwt: 'a.b.c' },
      bindingRules: [
        {
          selector: 'serviceaccount.namespace == shop',
          bindType: 'service',
          bindName: '${serviceaccount.name}',
        },
      ],
    },
  },
};

const tryLogin = (claims: unknown, ...args: string[]) =>
  cliIn({ 'steward.yaml': { name: 'prod', clusters: { apps, mesh } }, claims })(
    'try-login',
    ...args,
    '--claims',
    'claims',
  );

it('shows which rules match, and what they give', async () => {
  expect(await tryLogin({ team: 'web' }, 'apps', 'ci')).toEqual({
    status: 0,
    stderr: 'Warning: claims lacks what the method reads: sub.\n',
    stdout: `FIELD       VALUE
value.team  "web"
value.user  (missing)

MATCHES  GIVES       SELECTOR
yes      role dev    value.team == "web"
no       management  value.team == "ops"

This login gets:
  role dev (policies: read)
`,
  });
});

it('exits with 1 if the login gets nothing, and reads a JWT without printing it', async () => {
  const payload = Buffer.from('{"team":"guests","sub":"a","aud":"nomad"}').toString('base64url');
  const { status, stdout, stderr } = await tryLogin(`e30.${payload}.canary\n`, 'apps', 'ci');
  expect([status, stdout]).toEqual([1, expect.stringMatching(/"guests".*No rule matches/s)]);
  expect(stdout + stderr).not.toContain('canary');
});

it('refuses a whole JWT that has no audience, as the server would', async () => {
  const payload = Buffer.from('{"team":"web","sub":"a"}').toString('base64url');
  const { status, stdout } = await tryLogin(`e30.${payload}.x`, 'apps', 'ci');
  expect([status, stdout]).toEqual([1, expect.stringContaining('boundAudiences')]);
});

it("fills in a name from Consul's fields", async () => {
  const { stdout } = await tryLogin(
    { serviceaccount: { namespace: 'shop', name: 'web' } },
    'mesh',
    'k8s',
    '--json',
  );
  expect(JSON.parse(stdout).grants).toEqual([{ bindType: 'service', bindName: 'web' }]);
});

it('does not print a JWT that was given in place of its file', async () => {
  const steward = cliIn({ 'steward.yaml': { name: 'prod', clusters: { apps } } });
  const { status, stderr } = await steward('try-login', 'apps', 'ci', '--claims', 'eyJhIjoxfQ.e30.canary');
  expect([status, stderr]).toEqual([
    1,
    expect.stringMatching(/^Error: --claims takes the path[^.]*\. [^.]*\.\n$/),
  ]);
});

it.each([
  ['team: canary', 'ci', /neither a JSON object nor a JWT/],
  ['{}', 'others', /leaves the binding rules of "others" to others/],
])('refuses %s for the method %s', async (claims, method, message) => {
  const { status, stderr } = await tryLogin(claims, 'apps', method);
  expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
  expect(stderr).not.toContain('canary');
});
