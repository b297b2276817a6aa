import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../lib/core/package-root.ts';
import { deployFunction } from '../../sandbox/deployment.ts';
import { cleanEnvironment } from '../../sandbox/processes/environment.ts';
import { hasNomad110 } from '../support/nomad-version.ts';
import { cliIn } from '../support/steward.ts';
import {
  agent,
  api,
  aws,
  bind,
  jwtMethod,
  manifestWith,
  namesOf,
  objectWrites,
  oidcMethod,
  proxy,
  PUBLIC_KEY,
  putSecret,
  READ,
  snapshot,
  sync,
  useCluster,
  WRITE,
  writes,
} from './cluster.ts';

useCluster('nomad', { clients: 1 });

const policies = { read: { rules: READ } };
const cliFor = (keys: object, env?: object) => cliIn({ 'steward.yaml': manifestWith(keys) }, env);

describe('plan and apply', () => {
  it.runIf(hasNomad110)(
    'S1: show, then make, a namespace, a login and a volume in that namespace, and publish both',
    async () => {
      const steward = cliFor(
        {
          namespaces: { pay: {} },
          policies,
          authMethods: { sso: oidcMethod({ oidcClientSecret: 'canary' }) },
          volumes: { data: { pluginId: 'mkdir', namespace: 'pay' } },
        },
        { ...aws.env, STEWARD_EVENT_BUS: 'default' },
      );
      const planned = await steward('plan', '--detailed-exitcode');
      expect(planned.stdout).toMatch(
        /\+ apps: policy read\n.*\+ apps: namespace pay\n.*\+ apps: host volume pay\/data/s,
      );
      expect(planned.stdout).toContain('+ config.oidcClientSecret: (sensitive)\n');
      expect([planned.status, writes()]).toEqual([2, []]);

      const applied = await steward('apply', '--yes');
      expect(applied).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('Applied: 4 created, 0 updated'),
      });
      expect(aws.events.map(({ DetailType }) => DetailType)).toEqual(['ACL Changed', 'Volume Ready']);
      expect(JSON.stringify([planned, applied])).not.toContain('canary');
      expect(await steward('plan', '--detailed-exitcode')).toMatchObject({
        status: 0,
        stdout: 'No changes.\n',
      });
    },
  );

  it('change nothing without a terminal, unless given --yes', async () => {
    const { status, stderr } = await cliFor({ policies })('apply');
    expect([status, stderr, writes()]).toEqual([1, expect.stringContaining('--yes'), []]);
  });

  it.each([
    ['n', []],
    ['y', ['read']],
  ])('ask on a terminal, in colour, and take "%s" for an answer', async (answer, made) => {
    const command = [process.execPath, packagePath('dist/cli/steward.js'), 'apply'];
    const inTerminal = 'import pty, sys; pty.spawn(sys.argv[1:])';
    const child = spawn('python3', ['-c', inTerminal, ...command], {
      cwd: cliFor({ policies, tokens: { ci: { policies: 'read', rotation: { every: '7h', window: '7h' } } } })
        .cwd,
      env: { ...cleanEnvironment(), ...aws.env },
    });
    let screen = '';
    child.stdout.on('data', (text) => {
      screen += text;
      if (String(text).includes('[y/N]')) child.stdin.write(`${answer}\n`);
    });
    await once(child, 'close');
    expect(screen).toContain('\u001B[32m+ apps: policy read');
    expect(screen.match(/midnight/g)).toHaveLength(1);
    expect(await namesOf('policy')).toEqual(made);
  });

  it('under `prune: false` prune only with --prune, and print JSON alone with --json', async () => {
    await sync({ policies });
    const steward = cliFor({ prune: false, disown: 'host-volume/data' });
    expect((await steward('apply', '--yes')).stdout).toContain('0 to delete, 1 left');
    const { stdout } = await steward('--json', 'apply', '--yes', '--prune');
    expect(JSON.parse(stdout).changes).toMatchObject([
      { action: 'delete', name: 'read', outcome: 'applied' },
    ]);
  });

  it('fail, and publish that, when a cluster cannot be read', async () => {
    proxy.onCall = () => ({ status: 403, body: 'Permission denied' });
    const { status, stdout } = await cliFor({ policies }, { ...aws.env, STEWARD_EVENT_BUS: 'default' })(
      'apply',
      '--yes',
    );
    expect([status, stdout]).toEqual([1, expect.stringContaining('incomplete')]);
    expect(aws.events.at(-1)?.DetailType).toBe('ACL Sync Failed');
  });

  it('show the same plan with --remote, and have the function apply it', async () => {
    await sync({ policies });
    const keys = {
      policies: { read: { rules: `${READ}\n${WRITE}` } },
      authMethods: { sso: oidcMethod({ oidcClientSecret: 'a' }) },
    };
    for (const name of ['sync-acl', 'sweep-tokens']) deployFunction(aws, manifestWith(keys), name);
    const steward = cliFor(keys, aws.env);
    const [local, remote] = await Promise.all([steward('plan'), steward('plan', '--remote')]);
    expect(remote).toEqual(local);
    expect((await steward('apply', '--yes', '--remote')).stdout).toContain('Applied: 1 created, 1 updated');
  });

  it('say what to do when --remote finds no function', async () => {
    const { status, stderr } = await cliFor({}, aws.env)('plan', '--remote', '--only', 'volumes');
    expect([status, stderr]).toEqual([
      1,
      expect.stringMatching(/no function steward-prod-provision-volumes.*region/),
    ]);
  });
});

it('validate warns, offline', async () => {
  const { status, stderr } = await cliFor({ policies: { anonymous: { rules: READ } } })('validate');
  expect([status, stderr, proxy.calls]).toEqual([0, expect.stringContaining('policy anonymous'), []]);
});

describe('import', () => {
  it("needs no manifest, and apply then changes nobody's access and leaves an empty plan", async () => {
    await api('POST', 'acl/policy/007', {
      Name: '007',
      Description: 'no',
      Rules: ` \t${READ} \r\n\r\n# é: {`,
    });
    await api('POST', 'acl/policy/job', { Name: 'job', JobACL: { Namespace: 'default', JobID: 'web' } });
    await api('POST', 'acl/role', { Name: 'dev', Policies: [{ Name: 'job' }, { Name: '007' }] });
    const method = { TokenLocality: 'local', MaxTokenTTL: '90m' };
    const Config = {
      JWTValidationPubKeys: [PUBLIC_KEY],
      ClaimMappings: { team: 'team' },
      ClockSkewLeeway: '1.5s',
    };
    await api('POST', 'acl/auth-method', { ...method, Name: 'ci', Type: 'JWT', Default: true, Config });
    const oidc = {
      OIDCDiscoveryURL: 'https://idp.invalid',
      OIDCClientID: '1',
      OIDCClientSecret: 'canary',
      OIDCScopes: [''],
    };
    await api('POST', 'acl/auth-method', { ...method, Name: 'sso', Type: 'OIDC', Config: oidc });
    for (const BindName of ['dev', 'gone', '${value.team}'])
      await api('POST', 'acl/binding-rule', { AuthMethod: 'ci', BindType: 'role', BindName });
    await api('POST', 'node/pool/storage', { Name: 'storage', Meta: { empty: '', disk: 'ssd' } });
    const Volume = { Name: 'manual', PluginID: 'mkdir', NodeID: (await api('GET', 'nodes'))[0].ID };
    const made = hasNomad110 && (await api('PUT', 'volume/host/create', { Volume })).Volume;
    const before = await snapshot();

    // As after `steward import > steward.yaml`.
    const steward = cliIn(
      { 'steward.yaml': '' },
      { ...aws.env, NOMAD_ADDR: proxy.address, NOMAD_TOKEN: agent.token },
    );
    const imported = await steward('import');
    expect([imported.status, writes()]).toEqual([0, []]);
    expect(JSON.stringify(imported)).not.toMatch(new RegExp(`canary|redacted|${agent.token}`));
    const { authMethods, volumes } = parse(imported.stdout).clusters.nomad;
    expect(volumes?.manual.pluginId).toBe(made ? 'mkdir' : undefined);
    const { secret, field } = authMethods.sso.config.oidcClientSecret;
    expect(imported.stderr).toContain(secret);

    writeFileSync(join(steward.cwd, 'steward.yaml'), imported.stdout);
    expect(await steward('plan', '--only', 'acl')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(secret),
    });
    putSecret(secret, JSON.stringify({ [field]: 'canary' }));
    expect(await steward('apply', '--yes', '--prune')).toMatchObject({ status: 0 });
    // Nomad 1.7 gives a secret back, so there it need not be sent to be sure of it.
    const isHidden = before.join().includes('redacted');
    expect(objectWrites().map(({ path }) => path)).toEqual(isHidden ? ['/v1/acl/auth-method/sso'] : []);
    expect(await snapshot()).toEqual(before);
    const listed = (await api('GET', 'volumes?type=host')) ?? [];
    expect(listed).toMatchObject(made ? [{ ID: made.ID, State: 'ready' }] : []);
    expect(await steward('plan', '--detailed-exitcode', '--prune')).toMatchObject({
      status: 0,
      stdout: 'No changes.\n',
    });
  });

  it("S1: keeps a manifest's references but not its token, and leaves out what another manifest owns", async () => {
    await sync({ policies, authMethods: { ci: jwtMethod([bind('web', 'read', 'policy')]) } });
    await sync({ policies: { theirs: { rules: READ } } }, { name: 'other' });
    const headers = { 'X-Key': { env: 'KEY' } };
    const { stdout, stderr } = await cliFor({ headers }, { KEY: 'a' })('--json', 'import');
    const cluster = JSON.parse(stdout).clusters.apps;
    expect([cluster.policies, cluster.headers, cluster.credential]).toEqual([policies, headers, undefined]);
    expect(cluster.authMethods.ci.bindingRules).toEqual([bind('web', 'read', 'policy')]);
    expect(stderr).toContain('other/apps is left out');
  });

  it('prints no manifest when a rule cannot be read, or there is no cluster to read', async () => {
    await sync({ policies, authMethods: { ci: jwtMethod([bind('web', 'read', 'policy')]) } });
    proxy.onCall = ({ path }) => (path.includes('binding-rule/') ? { status: 500, body: 'no' } : 'pass');
    expect(await cliFor({})('import')).toMatchObject({ status: 1, stdout: '' });
    expect(await cliIn({})('import')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('NOMAD_ADDR'),
    });
  });
});
