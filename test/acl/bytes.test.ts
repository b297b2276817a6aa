import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { StewardError } from '../../lib/core/errors.ts';
import { readHiddenValues } from '../../lib/reconcile/hidden-values.ts';
import { mapReferences } from '../../lib/values/references.ts';
import { folderWith, startRun } from '../support/steward.ts';
import { attempt, aws, manifestWith, oidcMethod, proxy, useCluster, variables, wipe } from './cluster.ts';

useCluster('nomad');
afterAll(() => void vi.unstubAllEnvs());

const AWKWARD = [
  '\r\n',
  '\n',
  '\r',
  '\uFEFF',
  '\uFFFD',
  '\0',
  ' ',
  '\t',
  '"',
  '\\',
  '${a}',
  'é',
  '😀',
  'key',
];
const anyBytes = fc.oneof(
  fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes)),
  fc.string({ unit: 'binary', minLength: 1 }).map((text) => Buffer.from(text)),
  fc.string({ unit: fc.constantFrom(...AWKWARD), minLength: 1 }).map((text) => Buffer.from(text)),
);
const ORDINARY = Buffer.from('ordinary');
const EXAMPLES = [ORDINARY, Buffer.from('\uFEFFa\r\nb\rc\r\n'), Buffer.from([0x61, 0xff])];

const RUNS = { seed: 1, numRuns: 10, examples: EXAMPLES.map((bytes): [typeof bytes] => [bytes]) };

function secretWith(value: object) {
  const secret = randomUUID();
  aws.secrets.createSecret({ Name: secret, ...value });
  return { secret };
}

/** Each stores the bytes and gives their reference, or nothing if it cannot hold them. */
const SOURCES = {
  text: (bytes) => isUtf8(bytes) && bytes.toString(),
  file: (bytes) => ({ file: join(folderWith({ value: bytes }), 'value') }),
  // Node reads the environment as `toString` does.
  env: (bytes) => !bytes.includes(0) && vi.stubEnv('VALUE', bytes.toString()) && { env: 'VALUE' },
  secret: (bytes) => isUtf8(bytes) && secretWith({ SecretString: bytes.toString() }),
  'binary secret': (bytes) => secretWith({ SecretBinary: bytes.toString('base64') }),
  field: (bytes) =>
    isUtf8(bytes) && {
      ...secretWith({ SecretString: JSON.stringify({ key: bytes.toString() }) }),
      field: 'key',
    },
};

/** All that the manual says may change, and for which sources. */
const whole = (bytes) => bytes;
const asPassword = (bytes, source) =>
  ['file', 'env'].includes(source)
    ? Buffer.from(
        bytes
          .toString()
          .replace(/^\uFEFF/, '')
          .replace(/\r?\n$/, ''),
      )
    : bytes;
const asDocument = (bytes, source) =>
  source === 'file'
    ? Buffer.from(
        bytes
          .toString()
          .replace(/^\uFEFF/, '')
          .replaceAll(/\r\n?/g, '\n'),
      )
    : bytes;

async function itemFrom(declaration) {
  await wipe();
  await attempt({ variables: { v: declaration } });
  return (await variables())['default/v']?.key;
}

/** The body of a write, which is stopped there: Nomad would not take most of these, nor give a secret back. */
async function sentFor(keys) {
  proxy.reset();
  const isOfObject = ({ method, path }) => method !== 'GET' && path.startsWith('/v1/acl/');
  proxy.onCall = (call) => (isOfObject(call) ? { status: 400, body: 'Stopped' } : 'pass');
  await attempt(keys);
  return JSON.parse(proxy.calls.find(isOfObject)?.body ?? '{}');
}

async function headerFor(keys, name) {
  proxy.reset();
  await attempt({ ...keys, prune: true });
  return proxy.calls[0]?.headers[name]?.toString();
}

/** As the planner of CSI volumes reads it. */
async function csiVolumeWith(keys) {
  const capabilities = [{ accessMode: 'single-node-writer', attachmentMode: 'file-system' }];
  const csiVolumes = { v: { pluginId: 'p', externalId: 'disk', register: true, capabilities, ...keys } };
  const run: any = startRun(manifestWith({ csiVolumes }), { aws });
  const [volume] = run.manifest.clusters[0].csiVolumes;
  const [read] = await readHiddenValues(run, volume, 'salt');
  return mapReferences(volume, () => read.value.reveal()) as any;
}

const bytesOf = (text, encoding: BufferEncoding = 'utf8') =>
  text === undefined ? text : Buffer.from(text, encoding);
const configFor = async (config) => (await sentFor({ authMethods: { sso: oidcMethod(config) } })).Config;

/** Each sends a value, and gives the bytes that arrived, if any did. */
const PLACES: [
  name: string,
  expected: (bytes, source) => Buffer,
  send: (value) => Promise<Buffer | undefined>,
][] = [
  ['an item', whole, async (key) => bytesOf(await itemFrom({ items: { key } }))],
  [
    'an item in base64',
    whole,
    async (value) => {
      const key =
        typeof value === 'string' ? Buffer.from(value).toString('base64') : { ...value, encoding: 'base64' };
      return bytesOf(await itemFrom({ items: { key } }), 'base64');
    },
  ],
  [
    "a CSI volume's context",
    whole,
    async (key) => bytesOf((await csiVolumeWith({ context: { key } })).context.key),
  ],
  [
    "a CSI volume's secret",
    asPassword,
    async (key) => bytesOf((await csiVolumeWith({ secrets: { key } })).secrets.key),
  ],
  [
    'a client secret',
    asPassword,
    async (oidcClientSecret) => bytesOf((await configFor({ oidcClientSecret }))?.OIDCClientSecret),
  ],
  [
    'a client id',
    asDocument,
    async (oidcClientId) => bytesOf((await configFor({ oidcClientId, oidcClientSecret: 's' }))?.OIDCClientID),
  ],
  [
    'a header',
    // In HTTP, the spaces around a value are no part of it.
    (bytes, source) =>
      Buffer.from(
        asPassword(bytes, source)
          .toString()
          .replaceAll(/^[ \t]+|[ \t]+$/g, ''),
      ),
    async (key) => bytesOf(await headerFor({ headers: { key } }, 'key'), 'latin1'),
  ],
  [
    'a login',
    (bytes, source) =>
      Buffer.concat([asPassword(bytes, source), Buffer.from(bytes.includes(':') ? '' : ':')]),
    async (httpAuth) =>
      bytesOf((await headerFor({ httpAuth }, 'authorization'))?.slice('Basic '.length), 'base64'),
  ],
];

function isRefusal(error: unknown): undefined {
  if (!(error instanceof StewardError)) throw error;
}

describe.each(Object.keys(SOURCES))('D2: any bytes of a %s', (source) => {
  test.each(PLACES)('reach %s whole, or are refused', async (place, expected, send) => {
    const arrivesWhole = fc.asyncProperty(anyBytes, async (bytes) => {
      const value = SOURCES[source](bytes);
      const arrived = value ? await send(value).catch(isRefusal) : undefined;
      const mustArrive =
        bytes === ORDINARY ||
        (value &&
          source !== 'env' &&
          place.startsWith('an item') &&
          (isUtf8(bytes) || place.endsWith('base64')));
      if (!arrived?.length && !mustArrive) return;
      expect(arrived).toEqual(expected(bytes, source));
    });
    await fc.assert(arrivesWhole, RUNS);
  });

  test.runIf(source !== 'field')(
    'that stand in a JSON object reach an item whole through itemsFrom, or are refused',
    async () => {
      const arrivesWhole = fc.asyncProperty(anyBytes, async (bytes) => {
        const inJson = isUtf8(bytes) ? Buffer.from(JSON.stringify(bytes.toString()).slice(1, -1)) : bytes;
        const itemsFrom = SOURCES[source](
          Buffer.concat([Buffer.from('{"key":"'), inJson, Buffer.from('"}\n')]),
        );
        const arrived = itemsFrom ? bytesOf(await itemFrom({ itemsFrom })) : undefined;
        if (!arrived && bytes !== ORDINARY) return;
        expect(arrived).toEqual(bytes);
      });
      await fc.assert(arrivesWhole, RUNS);
    },
  );
});
