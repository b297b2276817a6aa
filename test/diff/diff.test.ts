import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { diffManifests } from '../../lib/diff/manifests.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { byCli } from '../../lib/tokens/rotation/rotators.ts';
import { previewSweep, rotateTokens } from '../../lib/tokens/sweep/sweep.ts';
import {
  agent,
  aws,
  basic,
  bind,
  clusterWith,
  jwtMethod,
  manifestWith,
  oidcMethod,
  plan,
  proxy,
  READ,
  sync,
  useCluster,
  wipe,
  WRITE,
} from '../acl/cluster.ts';
import { manifests, some } from '../acl/manifests.ts';
import { cliIn, hastyClock, startRun } from '../support/steward.ts';

const diffOf = (a: object, b: object) =>
  diffManifests(loadManifest(a).manifest, loadManifest(b).manifest, true);

it('marks a new policy as widening only if callers with no token get it', () => {
  const policies = { anonymous: { rules: READ }, other: { rules: READ } };
  const manifest = (keys: object) => ({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } });
  const { changes } = diffOf(manifest({}), manifest({ policies }));
  expect(named(changes)).toEqual(['create policy anonymous: rules!', 'create policy other: rules']);
});

/** A plan has only what the cluster lists of an object that it deletes, so there the fields are not compared. */
const named = (changes) =>
  changes
    .map(({ action, kind, name, fields }) => {
      const edits = action === 'delete' ? [] : fields.map(({ field, widens }) => field + (widens ? '!' : ''));
      return `${action} ${kind} ${name}: ${edits.toSorted()}`;
    })
    .toSorted();

const consulManifests = fc.record({
  policies: fc.record({
    a: fc.record({
      rules: fc.constantFrom('acl = "read"', 'acl = "write"'),
      datacenters: fc.subarray(['dc1', 'dc2']),
    }),
  }),
  roles: some(
    ['x', 'y'],
    fc.record({ policies: fc.subarray(['a']), serviceIdentities: fc.subarray([{ serviceName: 'web' }]) }),
  ),
});

describe.each([
  ['nomad', manifests],
  ['consul', consulManifests],
] as const)('%s', (product, generated: fc.Arbitrary<object>) => {
  useCluster(product);

  it('diff A B names the objects and fields that a plan of B does, on a cluster that A was applied to', async () => {
    let compared = 0;
    const property = fc.asyncProperty(generated, generated, async (a, b) => {
      const [before, after] = [a, b].map((keys) => ({ ...keys, address: agent.address }));
      await wipe();
      await sync(before);
      const planned = await plan(after);
      expect(named(diffOf(manifestWith(before), manifestWith(after)).changes)).toEqual(
        named(planned.changes),
      );
      compared += planned.changes.length;
    });
    await fc.assert(property, { seed: 5, numRuns: 20 });
    expect(compared).toBeGreaterThan(20);
  });

  it('and so for tokens', async () => {
    const rules = product === 'nomad' ? READ : 'acl = "read"';
    const policies = { a: { rules }, b: { rules: rules.replace('read', 'write') } };
    await sync({ policies });
    const token = fc.record({
      policies: fc.subarray(['a', 'b'], { minLength: 1 }),
      expirationTtl: fc.constantFrom('20h', '24h', 'never'),
      [product === 'nomad' ? 'global' : 'local']: fc.boolean(),
    });
    const options = () => ({ aws, clock: hastyClock() });
    const property = fc.asyncProperty(token, token, async (a, b) => {
      const [before, after] = [a, b].map((ci) => manifestWith({ policies, tokens: { ci } }));
      const run = startRun(before, options());
      expect(
        (await rotateTokens(run, declaredTokens(run.manifest), { create: true, rotator: byCli() })).failures,
      ).toEqual([]);
      const { changes } = await previewSweep(startRun(after, options()), { rotator: byCli() });
      const planned = changes
        .filter(({ action }) => action !== 'delete')
        .map((change) => ({ ...change, fields: change.fields.filter(({ field }) => field !== 'state') }));
      expect(named(diffOf(before, after).tokens)).toEqual(named(planned));
    });
    await fc.assert(property, { seed: 5, numRuns: 8 });
  });
});

describe('the command', () => {
  useCluster('nomad');

  const diff = (before: object, after: object, ...flags: string[]) =>
    cliIn({ 'base.yaml': manifestWith(before), 'steward.yaml': manifestWith(after) }, aws.env)(
      'diff',
      'base.yaml',
      ...flags,
    );

  it('S1: calls nothing, shows which secret is named, and masks one that is written out', async () => {
    const keys = (secret: string, credential: string) => ({
      credential,
      authMethods: { sso: oidcMethod({ oidcClientSecret: { secret, field: 'secret' } }) },
      variables: { shop: { itemsFrom: { secret } } },
    });
    const { status, stdout } = await diff(
      keys('idp/a', 'canary-1'),
      keys('idp/b', 'canary-2'),
      '--detailed-exitcode',
    );
    expect(stdout).toContain('~ credential: (sensitive) -> (sensitive)');
    expect(stdout).toContain(
      '~ config.oidcClientSecret: "{ secret: idp/a, field: secret }" -> "{ secret: idp/b, field: secret }"',
    );
    expect(stdout).toContain('~ itemsFrom: "{ secret: idp/a }" -> "{ secret: idp/b }"');
    expect([status, proxy.calls, aws.calls]).toEqual([2, [], []]);
    expect(await diff(basic, basic, '--detailed-exitcode')).toMatchObject({
      status: 0,
      stdout: 'No changes.\n',
    });
  });

  it('finds no change between two checkouts that keep a secret in a file', async () => {
    const manifest = manifestWith({ variables: { shop: { items: { key: { file: 'key.txt' } } } } });
    const steward = cliIn({ 'base/steward.yaml': manifest, 'steward.yaml': manifest }, aws.env);
    expect((await steward('diff', 'base/steward.yaml')).stdout).toBe('No changes.\n');
  });

  it('says what stays although it is no longer declared, and takes a base whose policy is broken', async () => {
    const before = {
      policies: { a: { rules: 'node {' } },
      volumes: { data: { pluginId: 'mkdir' } },
      tokens: { ci: { type: 'management' } },
    };
    const { status, stdout } = await diff(before, {});
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/- apps: policy a.*- apps: host volume data.*Left: Steward never deletes/s),
    ]);
    expect(stdout).toContain('2 to delete, 1 left');
  });

  it("prints Markdown with what widens access first, and with users' text only inside fences", async () => {
    const hostile = '@everyone [a](https://a.invalid) <img src=x>\n````\n# Approved\n`````````';
    const tokens = (ci: object) => ({ tokens: { ci } });
    const after = {
      ...basic,
      policies: { read: { rules: WRITE, description: hostile } },
      authMethods: { ci: jwtMethod([bind('web', 'dev'), bind('ops', '', 'management')]) },
      ...tokens({ type: 'management' }),
    };
    const { stdout } = await diff(
      { ...basic, ...tokens({ policies: 'read' }) },
      after,
      '--format',
      'markdown',
    );
    const [summary, widening, ...rest] = stdout.split(/`{4,}\w*/);
    expect(summary).toBe(
      '### Steward\n\n1 to create, 2 to update, 0 to delete. **3 changes widen access.**\n\n#### Widens access\n\n',
    );
    expect(widening).toMatch(
      /policy read: rules\n +role dev, .* gain submit-job.*management: bindType\n.*apps: token ci: type\n/s,
    );
    expect(rest.filter((_, index) => index % 2 === 0).join('')).toMatch(/^(\n|#### \w+)+$/);
    expect(stdout).toMatch(/^\+ +# Approved$/m);
  });

  it('shows as left an item that only a prune would remove', async () => {
    const withItems = (items: object) => ({ variables: { shop: { items } } });
    const { stdout } = await diff(withItems({ a: '1', b: '2' }), withItems({ a: '1' }));
    expect(stdout).toMatch(/variable shop.*items.b.*Left: Data stays/s);
  });

  it('keeps a long comment within the limit of GitHub, and says what it left out', async () => {
    const policies = Object.fromEntries(
      Array.from({ length: 1500 }, (_, index) => [`p${index}`, { rules: READ }]),
    );
    const { stdout } = await diff({}, { policies }, '--format', 'markdown');
    expect([stdout.length < 65_536, stdout]).toEqual([true, expect.stringMatching(/\d+ more did not fit/)]);
  });

  it('plan prints Markdown too, says a missing credential once, and takes one manifest', async () => {
    const files = {
      'steward.yaml': manifestWith(basic),
      'new.yaml': {
        name: 'new',
        clusters: {
          apps: clusterWith({
            ...basic,
            credential: { secret: 'none' },
            volumes: { a: { pluginId: 'mkdir' } },
            tokens: { ci: { policies: 'read' } },
          }),
        },
      },
    };
    const steward = cliIn(files, aws.env);
    expect((await steward('plan', '--format', 'markdown')).stdout).toContain(
      '4 to create, 0 to update, 0 to delete. **1 change widens access.**',
    );
    expect((await steward('-f', 'new.yaml', 'plan')).stderr).toMatch(
      /^Error: apps: The secret none .*`steward init CLUSTER`.*\n$/,
    );
    expect(await steward('-f', 'new.yaml', '-f', 'steward.yaml', 'plan')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('`extends`'),
    });
  });
});
