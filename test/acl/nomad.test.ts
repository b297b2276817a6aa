import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { hasNomad110 } from '../support/nomad-version.ts';
import {
  api,
  attempt,
  basic,
  bind,
  expectQuiet,
  jwtMethod,
  ledger,
  logIn,
  objectsOf,
  objectWrites,
  oidcMethod,
  postPolicy,
  postRule,
  proxy,
  PUBLIC_KEY,
  putSecret,
  READ,
  snapshot,
  sync,
  useCluster,
  WRITE,
} from './cluster.ts';

useCluster('nomad');

describe('converging', () => {
  it('A1: stores every key, then writes nothing and reads each object at most once', async () => {
    const pemKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
      type: 'pkcs1',
      format: 'pem',
    });
    const withAssertions = {
      own: oidcMethod({ oidcClientAssertion: { keySource: 'nomad' }, oidcEnablePkce: true }),
      hmac: oidcMethod({
        oidcClientSecret: 'x'.repeat(32),
        oidcClientAssertion: { keySource: 'client_secret', extraHeaders: { a: 'b' } },
      }),
    };
    const oidcClientAssertion = {
      keySource: 'private_key',
      audience: 'idp',
      privateKey: { pemKey, keyId: 'k1' },
    };
    const keys = {
      namespaces: { pay: { description: 'Payments', meta: { secret: 'no reference' } } },
      nodePools: { big_disks: {} },
      policies: {
        read: { rules: `${READ} // {\t \r\n` },
        empty: { rules: '' },
        job: { rules: READ, jobAcl: { jobId: 'billing', group: 'api', task: 'server' } },
      },
      roles: { dev: { description: 'Développeurs', policies: ['read', 'job', 'read'] } },
      authMethods: {
        ci: jwtMethod([bind('web', 'dev'), bind('ops', '', 'management')], {
          jwksUrl: 'https://ci.invalid/keys',
          boundIssuer: 'https://ci.invalid',
          expirationLeeway: '90s',
          notBeforeLeeway: '-1s',
          clockSkewLeeway: '0s',
          listClaimMappings: { 'http://nomad.internal/Roles': 'env' },
          verboseLogging: hasNomad110,
        }),
        ...(hasNomad110 && withAssertions),
        key: {
          ...oidcMethod({
            ...(hasNomad110 && { oidcClientAssertion }),
            oidcDisableUserInfo: true,
            oidcScopes: ['groups'],
            allowedRedirectUris: ['http://localhost:4649/oidc/callback'],
          }),
          default: true,
          tokenLocality: 'global',
          tokenNameFormat: 'sso-${auth_method_name}',
        },
      },
    };
    const { changes } = await sync(keys);
    expect(changes).toHaveLength(hasNomad110 ? 12 : 10);
    expect(await api('GET', 'acl/auth-method/ci')).toMatchObject({
      MaxTokenTTL: '1h0m0s',
      Config: {
        JWTValidationPubKeys: [PUBLIC_KEY],
        JWKSURL: 'https://ci.invalid/keys',
        BoundIssuer: ['https://ci.invalid'],
        ExpirationLeeway: '1m30s',
        NotBeforeLeeway: '-1s',
        ListClaimMappings: { 'http://nomad.internal/Roles': 'env' },
        ...(hasNomad110 && { VerboseLogging: true }),
      },
    });

    // A key that Nomad had dropped would show as a warning.
    expect((await expectQuiet(keys, { prune: true })).warnings).toEqual([]);
    const reads = proxy.calls.map(({ path }) => path).filter((path) => !path.startsWith('/v1/var/'));
    expect(new Set(reads).size).toBe(reads.length);
    expect(reads.length).toBeLessThanOrEqual(6 + 12);
  });

  it('A1: puts back whatever was changed, added or deleted by hand', async () => {
    await sync(basic);
    const before = await snapshot();
    const [role] = await objectsOf('role');
    await postPolicy('read', WRITE);
    await api('POST', `acl/role/${role.ID}`, { ...role, Description: 'mine now' });
    await api('DELETE', 'acl/auth-method/ci');
    await sync(basic);
    await postRule({ BindType: 'management' });
    await postRule({ Selector: 'value.team == "web"', BindType: 'role', BindName: 'dev' });
    await sync(basic);
    expect(await snapshot()).toEqual(before);
    expect((await objectsOf('role'))[0].ID).toBe(role.ID);
    await expectQuiet(basic);
  });

  it('A1: makes a change that Nomad drops because its hash stays the same', async () => {
    const keys = (names: string[]) => ({
      policies: { a: { rules: READ }, b: { rules: READ }, ab: { rules: WRITE } },
      roles: { dev: { policies: names } },
      authMethods: { ci: jwtMethod([], { boundAudiences: names, claimMappings: {} }) },
    });
    await sync(keys(['ab']));
    await sync(keys(['a', 'b']));
    expect((await api('GET', 'acl/auth-method/ci')).Config.BoundAudiences).toEqual(['a', 'b']);
    expect((await objectsOf('role'))[0].Policies).toEqual([{ Name: 'a' }, { Name: 'b' }]);
    await expectQuiet(keys(['a', 'b']));
  });

  it('keeps the settings of a namespace that the manifest has no key for', async () => {
    const Capabilities = { DisabledTaskDrivers: ['raw_exec'] };
    await api('POST', 'namespace/locked', {
      Name: 'locked',
      Description: 'Old',
      Meta: { a: 'b' },
      Capabilities,
    });
    await sync({ namespaces: { locked: {} } }, { adopt: true });
    expect(await api('GET', 'namespace/locked')).toMatchObject({ Description: '', Capabilities });
    await expectQuiet({ namespaces: { locked: {} } });
  });

  it('edits a rule in one write, after which its old selector grants nothing', async () => {
    await sync(basic);
    proxy.reset();
    await sync({ ...basic, authMethods: { ci: jwtMethod([bind('api', 'dev')]) } });
    expect(objectWrites()).toHaveLength(1);
    expect([await logIn('web'), await logIn('api')]).toMatchObject([undefined, { Roles: [{ Name: 'dev' }] }]);
  });

  it('moves the default from one method to another, even from one that is no longer declared', async () => {
    const a = { ...oidcMethod({ oidcClientSecret: 'kept' }), tokenNameFormat: 'kept' };
    const defaults = async () =>
      (await objectsOf('auth-method')).filter((one) => one.Default).map(({ Name }) => Name);
    await sync({ authMethods: { b: { ...jwtMethod(), default: true }, a } });
    await sync({ authMethods: { a: { ...a, default: true }, b: jwtMethod() } });
    expect(await defaults()).toEqual(['a']);
    await sync({ prune: false, authMethods: { c: { ...jwtMethod(), default: true } } });
    expect(await defaults()).toEqual(['c']);
    expect(await api('GET', 'acl/auth-method/a')).toMatchObject({
      TokenNameFormat: 'kept',
      // Nomad 1.7 gives a secret back as it is.
      Config: { OIDCClientSecret: expect.stringMatching(/^(redacted|kept)$/) },
    });

    const other = await attempt({ authMethods: { d: { ...jwtMethod(), default: true } } }, { name: 'other' });
    expect(other.failures[0].message).toMatch(/default method is c, which is not ours/);
  });
});

describe('secrets', () => {
  it('A1, S1: sends a secret again after a hand has replaced it, and keeps no trace of its value', async () => {
    putSecret('idp/hand', '{"client_secret":"canary-one"}');
    const keys = {
      authMethods: { sso: oidcMethod({ oidcClientSecret: { secret: 'idp/hand', field: 'client_secret' } }) },
    };
    const first = await sync(keys);
    const read = await api('GET', 'acl/auth-method/sso');
    await api('POST', 'acl/auth-method/sso', {
      ...read,
      Config: { ...read.Config, OIDCClientSecret: 'redacted' },
    });
    proxy.reset();
    const second = await sync(keys);
    expect(objectWrites().map(({ body }) => JSON.parse(body).Config.OIDCClientSecret)).toEqual([
      'canary-one',
    ]);
    expect(second.changes[0].fields.map(({ field }) => field)).toEqual(['config.oidcClientSecret']);
    expect(JSON.stringify([first, second, await ledger()])).not.toMatch(/canary|redacted/);
    await expectQuiet(keys);
  });

  it('A1: notices a new secret that is given as text, and sends the old one with any other change', async () => {
    const keys = (oidcClientSecret: string, oidcScopes = []) => ({
      authMethods: { sso: oidcMethod({ oidcClientSecret, oidcScopes }) },
    });
    await sync(keys('one'));
    expect((await sync(keys('two'))).changes).toHaveLength(1);
    proxy.reset();
    const { changes } = await sync(keys('two', ['email']));
    expect(changes[0].fields.map(({ field }) => field)).toEqual(['config.oidcScopes']);
    expect(objectWrites()[0].body).toContain('"OIDCClientSecret":"two"');
  });

  it('S2: never sends `redacted` or a broken key from Secrets Manager, and goes on with the rest', async () => {
    putSecret('idp/pasted', 'redacted');
    putSecret('idp/key', 'canary, not a key');
    const privateKey = { pemKey: { secret: 'idp/key' }, keyId: 'k' };
    const { outcomes, failures } = await attempt({
      policies: basic.policies,
      authMethods: {
        a: oidcMethod({ oidcClientSecret: { secret: 'idp/pasted' } }),
        b: oidcMethod({ oidcClientAssertion: { keySource: 'private_key', privateKey } }),
        c: oidcMethod({ oidcClientSecret: { secret: 'idp/missing' } }),
      },
    });
    expect(outcomes.map((outcome) => outcome.split(' ')[0])).toEqual([
      'applied',
      'blocked',
      'blocked',
      'blocked',
    ]);
    expect(failures.map(({ message }) => message).join('\n')).toMatch(
      /"redacted".*\n.*RSA private key.*\n.*idp\/missing/,
    );
    expect(JSON.stringify(failures)).not.toContain('canary');
    expect(objectWrites()).toHaveLength(1);
  });

  it('S1: masks rules that come from Secrets Manager, on both sides of a change', async () => {
    const change = putSecret('rules', `# canary\n${READ}`);
    const keys = { policies: { read: { rules: { secret: 'rules' } } } };
    await sync(keys);
    await expectQuiet(keys);
    change(`# canary\n${WRITE}`);
    expect(JSON.stringify((await sync(keys)).changes[0].fields)).toBe(
      '[{"field":"rules","before":"(sensitive)","after":"(sensitive)","widens":true,"gains":["a token with only this policy gains what rules from a secret allow"]}]',
    );
  });
});

describe('order', () => {
  /** Holds back the writes that match, so that one which does not wait for them overtakes them. */
  async function orderOf(keys: object, slow: RegExp, options?: object) {
    const done: string[] = [];
    proxy.reset();
    proxy.onCall = async ({ method, path }) => {
      const call = `${method} ${path.replace('/v1/acl/', '').replace(/\/[\da-f-]{36}$/, '')}`;
      if (method === 'GET' || path.startsWith('/v1/var')) return 'pass';
      if (slow.test(call)) await new Promise((resolve) => setTimeout(resolve, 150));
      done.push(call);
      return 'pass';
    };
    await sync(keys, options);
    return done;
  }

  it('A2: writes a policy, its role and then the rule, and deletes them in reverse', async () => {
    const made = await orderOf(basic, /policy|role/);
    expect(made.filter((call) => !call.includes('method'))).toEqual([
      'POST policy/read',
      'POST role',
      'POST binding-rule',
    ]);
    const deleted = await orderOf({}, /rule|role/, { prune: true });
    expect([deleted[0], deleted.at(-1), deleted.length]).toEqual([
      'DELETE binding-rule',
      'DELETE policy/read',
      4,
    ]);
  });

  it("A2: takes a team's rule away before the policy behind it is widened", async () => {
    await sync(basic);
    const next = {
      ...basic,
      policies: { read: { rules: WRITE } },
      authMethods: { ci: jwtMethod([bind('ops', 'dev')]) },
    };
    expect(await orderOf(next, /DELETE|policy/)).toEqual([
      'DELETE binding-rule',
      'POST policy/read',
      'POST binding-rule',
    ]);
  });

  it('A2: never has old rules on a changed method, or new rules on the old one', async () => {
    await sync(basic);
    const ci = jwtMethod([bind('ops', '${value.team}')], { boundAudiences: ['anyone'] });
    expect(await orderOf({ ...basic, authMethods: { ci } }, /DELETE|method/)).toEqual([
      'DELETE binding-rule',
      'POST auth-method/ci',
      'POST binding-rule',
    ]);
  });

  it('A2: gives a role a policy after that is narrowed, and takes one away before it is widened', async () => {
    const keys = (a: string, b: string, held: string) => ({
      policies: { a: { rules: a }, b: { rules: b } },
      roles: { dev: { policies: [held] } },
    });
    await sync(keys(READ, WRITE, 'a'));
    expect(await orderOf(keys(WRITE, READ, 'b'), /role|policy\/b/)).toEqual([
      'POST policy/b',
      'POST role',
      'POST policy/a',
    ]);
  });

  it('A2: blocks two roles that swap two policies which both gain, and changes nothing', async () => {
    const keys = (rules: string, x: string, y: string) => ({
      policies: { a: { rules }, b: { rules } },
      roles: { x: { policies: [x] }, y: { policies: [y] } },
    });
    await sync(keys(READ, 'a', 'b'));
    const before = await snapshot();
    expect((await attempt(keys(WRITE, 'b', 'a'))).failures).toMatchObject([
      { message: expect.stringContaining('one at a time') },
    ]);
    expect(await snapshot()).toEqual(before);
  });

  it('A2: names a policy that Nomad rejects, skips what depends on it and all pruning, and does the rest', async () => {
    await sync({ policies: { old: { rules: READ } } });
    const policies = { read: { rules: 'nonsense {}' }, fine: { rules: READ } };
    const { outcomes, failures, events } = await attempt({ ...basic, policies }, { prune: true });
    expect(outcomes).toEqual([
      'failed create policy read',
      'applied create policy fine',
      'skipped create role dev',
      'applied create auth method ci',
      'skipped create binding rule ci -> role dev',
      'skipped delete policy old',
    ]);
    expect(failures).toMatchObject([{ subject: 'apps: policy read', code: 'rejected' }]);
    expect(events).toMatchObject([
      { type: 'ACL Changed', detail: { cluster: 'apps', changes: [{ name: 'fine' }, { name: 'ci' }] } },
      { type: 'ACL Sync Failed', detail: { cluster: 'apps', failures } },
    ]);
  });
});

describe('checks against the cluster', () => {
  it('refuses a name that names nothing, and keeps the rule that it would have replaced', async () => {
    await sync(basic);
    await postRule({ BindType: 'management', Selector: 'value.team == "intruder"' });
    const { failures } = await attempt({
      ...basic,
      roles: { ...basic.roles, qa: { policies: ['raed'] } },
      authMethods: { ci: jwtMethod([bind('api', 'dve')]) },
    });
    expect(failures.map(({ message }) => message)).toEqual([
      expect.stringMatching(/policy "raed".*Did you mean "read"/),
      expect.stringMatching(/role "dve".*Did you mean "dev"/),
    ]);
    expect(await objectsOf('binding-rule')).toMatchObject([{ BindName: 'dev' }]);
  });

  it('keeps the rules of a method that it is adopting while the declared ones name nothing', async () => {
    const Config = { JWTValidationPubKeys: [PUBLIC_KEY] };
    await api('POST', 'acl/auth-method', {
      Name: 'ci',
      Type: 'JWT',
      TokenLocality: 'local',
      MaxTokenTTL: '1h',
      Config,
    });
    await postRule({ BindType: 'management', Selector: 'value.team == "ops"' });
    const keys = { adopt: 'auth-method/ci', authMethods: { ci: jwtMethod([bind('ops', 'missing')]) } };
    await attempt(keys);
    const { outcomes } = await attempt(keys);
    expect(outcomes).toContain('skipped delete binding rule ci -> management');
    expect(await objectsOf('binding-rule')).toHaveLength(1);
  });

  it('takes a policy that was made by hand for a name, and warns of a rule whose role has gone', async () => {
    await postPolicy('manual');
    const keys = { authMethods: { ci: jwtMethod([bind('web', 'manual', 'policy')]) } };
    await sync(keys);
    await api('DELETE', 'acl/policy/manual');
    expect((await expectQuiet(keys)).warnings).toEqual([
      expect.stringMatching(/"manual", which does not exist/),
    ]);
  });
});
