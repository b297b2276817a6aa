import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { DAY, HOUR } from '../../../lib/core/clock.ts';
import { declaredTokens } from '../../../lib/manifest/declared-tokens.ts';
import { completeFromEnvironment } from '../../../lib/manifest/environment.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { folderWith } from '../../support/steward.ts';

const CLEAN = {
  name: 'prod',
  clusters: {
    My_Apps: {
      type: 'nomad',
      address: 'https://nomad.internal:4646',
      credential: { secret: 'prod/credential' },
      credentialRotation: { every: '30d' },
      tls: { serverName: 'server.global.nomad', skipVerify: true },
      tokens: { 'Ci-Main': { policies: ['deploy'], expirationTtl: '20h', secretName: 'teams/ci' } },
    },
  },
};
const USERS_KEYS = new Set(['My_Apps', 'Ci-Main']);

const load = (content, name = 'steward.yaml', more = {}) =>
  loadManifest(join(folderWith({ [name]: content, ...more }), name), { CA: 'from a variable' });
const withCluster = (cluster) => ({ name: 'prod', clusters: { c: { type: 'nomad', ...cluster } } });
const withToken = (token) => withCluster({ tokens: { t: { policies: 'p', ...token } } });

describe('a file as people save it', () => {
  const yaml = stringify(CLEAN);

  test.each([
    ['a BOM and CRLF', `\ufeff${yaml.replaceAll('\n', '\r\n')}`, 'steward.yaml'],
    ['document markers', `---\n${yaml}...\n`, 'steward.yml'],
    ['one value for a list', yaml.replace(/policies:\s+- deploy/, 'policies: deploy'), 'steward.yaml'],
    ['words in another case', yaml.replace('nomad\n', 'Nomad\n').replace('true', 'Yes'), 'steward.yaml'],
    [
      'another spelling of a duration',
      yaml.replace('20h', '1200m').replace('30d', '720h0m0s'),
      'steward.yaml',
    ],
    ['JSON with tabs', `\ufeff${JSON.stringify(CLEAN, null, '\t')}`, 'STEWARD.JSON'],
  ])('with %s means the same', (_, content, name) => {
    expect(load(content, name).manifest).toEqual(loadManifest(CLEAN).manifest);
  });

  test("means the same whatever the case, _ and - of its keys, and users' own keys stay", () => {
    const respell = (value, spell) =>
      typeof value !== 'object' || Array.isArray(value)
        ? value
        : Object.fromEntries(
            Object.entries(value).map(([key, inner]) => [
              USERS_KEYS.has(key) ? key : spell(key),
              respell(inner, spell),
            ]),
          );
    const styles = fc.infiniteStream(fc.tuple(fc.constantFrom('', '_', '-'), fc.boolean()));
    fc.assert(
      fc.property(styles, (stream) => {
        const spell = (key: string) =>
          key.replaceAll(/./g, (letter) => {
            const [gap, isUpper] = stream.next().value;
            return (isUpper ? letter.toUpperCase() : letter.toLowerCase()) + gap;
          });
        expect(loadManifest(respell(CLEAN, spell)).document).toEqual(CLEAN);
      }),
      { seed: 7, numRuns: 100 },
    );
  });

  test('keeps a number as it was typed, and follows anchors', () => {
    const { manifest } = load(`
      name: 007
      clusters:
        c:
          type: nomad
          tokens:
            a: &usual { policies: [0750, 1.10, no] }
            b: { <<: *usual, global: on }`);

    expect(manifest.name).toBe('007');
    expect(declaredTokens(manifest)[1]?.spec).toMatchObject({
      policies: ['0750', '1.10', 'no'],
      global: true,
    });
  });

  test('in UTF-16 is refused with the cause', () => {
    expect(() => load(Buffer.from(`\ufeff${yaml}`, 'utf16le'))).toThrow(/saved as UTF-8/);
  });
});

describe('errors', () => {
  test('in an included file are not buried under complaints about the keys that it holds', () => {
    const sso = { type: 'OIDC', maxTokenTtl: '1h', config: { from: 'sso.json' } };

    expect(() =>
      load(withCluster({ authMethods: { sso } }), 'steward.json', { 'sso.json': '{"OIDCClientID": "a",}' }),
    ).toThrow(/^[^\n]*sso.json:1:22: not valid JSON[^\n]*$/);
  });

  test('all come at once, each with its file, line and remedy', () => {
    const yaml = [
      'name: prod',
      'clusters:',
      '  c:',
      '    type: nomad',
      '    adress: x',
      '    tokens:',
      '      t:',
      '        policies: p',
      '        ttl: 3600',
      '        secretName: a',
      '        secret_name: b',
    ];

    expect(() => load(yaml.join('\n'))).toThrow(
      /steward.yaml:5: clusters.c.adress is not a known key. Did you mean "address"\?\n.*:11: .* given twice, as "secretName" and "secret_name". Remove one.\n.*:9: clusters.c.tokens.t.expirationTtl must be a duration such as 24h/,
    );
  });

  test.each([
    ['type: nomad', /:2: type is not a known key. Move it under `clusters.NAME`./],
    ['config_entries: {}', /config_entries is not a known key. Move it under `clusters.NAME`./],
    ['cluster: {}', /cluster is not a known key. Did you mean "clusters"/],
  ])('%j at the top level is told where it belongs', (line, message) => {
    expect(() => load(`name: a\n${line}`)).toThrow(message);
  });

  test.each([
    ['\n', 'steward.json', /is empty/],
    ['# Nothing yet', 'steward.yaml', /name is missing/],
    ['name:\u00a0a\nclusters: {}', 'steward.yaml', /:1:6: .*no-break space/],
    ['name: a\nname: b', 'steward.yaml', /:2:1: "name" is given twice/],
    ['name: a\n\tclusters: {}', 'steward.yaml', /:2:1: not valid YAML/],
    ['name: a\n---\nname: b', 'steward.yaml', /second YAML document/],
    ['{\n"name": "a",\n}', 'steward.json', /:3:1: not valid JSON.*trailing comma/],
    ['name: {{ name }}', 'steward.yaml', /Quote a placeholder/],
  ])('%j is refused with its position', (content, name, message) => {
    expect(() => load(content, name)).toThrow(message);
  });

  test.each([
    'name: a\nclusters: { c: { type: nomad, credential: "canary }',
    'name: a\nclusters: { c: { type: nomad, credential: [canary, canary] } }',
    'name: a\nclusters: { c: { type: nomad, address: "https://user:canary@host" } }',
    'name: a\nclusters:\n  c:\n    type: nomad\n    httpAuth: *canary',
    'name: a\nclusters:\n  c:\n    type: nomad\n    httpAuth: !canary x',
    'name: a\nclusters:\n  c:\n    type: nomad\n    httpAuth: |canary',
  ])('S1: none quotes a value of %j', (content) => {
    expect(() => load(content)).toThrow(
      expect.objectContaining({ code: 'invalid-manifest', message: expect.not.stringContaining('canary') }),
    );
  });

  test.each([
    [withToken({ policies: [] }), /grants nothing/],
    [withToken({ type: 'management' }), /Remove its policies/],
    [withToken({ deliver: { nomadVariable: { path: 'nomad/other' } } }), /start with nomad\/jobs/],
    [withToken({ deliver: { nomadVariable: { cluster: 'x', path: 'p' } } }), /must name a Nomad cluster/],
    [
      withCluster({ tokens: { a: { policies: 'p', secretName: 'prod/c/b' }, b: { policies: 'p' } } }),
      /writes to the secret prod\/c\/b, as c\/a does/,
    ],
    [
      withCluster({ credential: { secret: 'prod/c/t' }, tokens: { t: { policies: 'p' } } }),
      /would overwrite the cluster's credential/,
    ],
    [
      withCluster({ credential: { secret: 's', field: 'token' }, credentialRotation: {} }),
      /a secret of its own/,
    ],
    [withCluster({ credential: { secret: 's', env: 'X' } }), /must be one of text, /],
    [withCluster({ tls: { cert: 'c' } }), /both `cert` and `key`/],
    [withCluster({ type: 'vault' }), /must be `nomad` or `consul`/],
  ])('%j is refused', (manifest, message) => {
    expect(() => loadManifest(manifest)).toThrow(message);
  });
});

describe('schedules', () => {
  const rotationOf = (rotation) =>
    declaredTokens(loadManifest(withToken({ rotation, ttl: 'never' })).manifest)[0]?.spec.rotation;

  test.each([
    [{}, { schedule: 'rate(8 hours)', interval: 8 * HOUR, window: HOUR, grace: HOUR, sweepDriven: false }],
    [{ every: '24h' }, { schedule: 'rate(1 day)', sweepDriven: false }],
    [{ every: '2h' }, { schedule: 'rate(4 hours)', interval: 2 * HOUR, sweepDriven: true }],
    [{ every: '36h' }, { schedule: 'rate(2 days)', sweepDriven: true }],
    [{ schedule: 'rate(7 days)' }, { schedule: 'rate(7 days)', interval: 7 * DAY }],
    [{ schedule: 'cron(0 4/8 * * ? *)' }, { interval: 8 * HOUR }],
    [
      { schedule: 'cron(0 2 ? * mon-fri *)', window: '3h' },
      { schedule: 'cron(0 2 ? * MON-FRI *)', interval: 3 * DAY },
    ],
    [{ schedule: 'cron(0 1 L * ? *)' }, { interval: 31 * DAY }],
  ])('%j is %j', (written, meant) => {
    expect(rotationOf(written)).toMatchObject(meant);
  });

  test.each([
    [{ every: '10m' }, /between 30m and 999d/],
    [{ every: '1h' }, /grace \(1h\) must be shorter/],
    [{ every: '8h', schedule: 'rate(8 hours)' }, /Keep one/],
    [{ schedule: '0 4 * * *' }, /must read cron\(0 HOURS/],
    [{ schedule: 'cron(0 * * * ? *)' }, /more often than every 4h/],
    [{ schedule: 'cron(0 23 * * ? *)', window: '2h' }, /from 1h to 1h/],
  ])('%j is refused', (written, message) => {
    expect(() => rotationOf(written)).toThrow(message);
  });

  test.each([
    [{ every: '8h' }, 18],
    [{ every: '1d', window: '4h', grace: '2h' }, 54],
    [{ schedule: 'cron(0 2 ? * MON-FRI *)' }, 146],
  ])('T7: with %j, a TTL under %i hours is refused up front', (rotation, hours) => {
    expect(() => loadManifest(withToken({ rotation, ttl: `${hours}h` }))).not.toThrow();
    expect(() => loadManifest(withToken({ rotation, ttl: `${hours * 60 - 1}m` }))).toThrow(
      `its schedule needs ${hours}h`,
    );
  });
});

describe('references', () => {
  test('to plain text are copied in, and those to secrets never are', () => {
    const cluster = {
      credential: { file: 'token' },
      tls: { ca: { file: 'ca.pem' }, cert: { env: 'CA' }, key: { env: 'CA' } },
    };
    const { document, localSecrets } = load(withCluster(cluster), 'steward.json', {
      'ca.pem': '\ufeffa\r\nb',
      token: 'canary',
    });

    expect(document).toMatchObject({
      clusters: { c: { tls: { ca: 'a\nb', cert: 'from a variable', key: { env: 'CA' } } } },
    });
    expect(JSON.stringify(document)).not.toContain('canary');
    expect(localSecrets).toEqual([
      expect.stringContaining('c.credential is a secret'),
      expect.stringContaining('c.tls.key is a secret'),
    ]);
  });

  test("come from the product's own variables only for the one cluster of its type", () => {
    const clusters = { a: { type: 'nomad' }, b: { type: 'nomad' }, mesh: { type: 'consul' } };
    const env = {
      NOMAD_ADDR: 'http://n',
      CONSUL_HTTP_ADDR: 'c:8501',
      CONSUL_HTTP_SSL: 'true',
      CONSUL_HTTP_TOKEN: 't',
      CONSUL_HTTP_TOKEN_FILE: 'f',
    };
    const completed = completeFromEnvironment(
      loadManifest({ name: 'prod', clusters }).manifest,
      env,
    ).clusters;

    expect(completed.map(({ address, credential }) => [address, credential])).toEqual([
      [undefined, undefined],
      [undefined, undefined],
      ['https://c:8501', { file: 'f' }],
    ]);
  });
});
