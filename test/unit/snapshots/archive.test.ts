import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gunzip, gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { checkArchive, checked } from '../../../lib/snapshots/archive.ts';
import { archiveOf } from '../../snapshots/archives.ts';

const STATE = Buffer.from('the state');
const without = (name: string) => (files: object) =>
  Object.fromEntries(Object.entries(files).filter(([key]) => key !== name));
const verdictOn = (...chunks: Buffer[]) =>
  checkArchive(Readable.from(chunks)).then(
    () => 'whole',
    (error) => error.code,
  );

test.each([7, 1000, 2 ** 20])('a whole snapshot passes byte for byte, in chunks of %i', async (size) => {
  const whole = await archiveOf(randomBytes(3 * size));
  const chunks = Array.from({ length: Math.ceil(whole.length / size) }, (_, n) =>
    whole.subarray(n * size, (n + 1) * size),
  );
  expect((await buffer(checked(Readable.from(chunks)))).equals(whole)).toBe(true);
  expect(await checkArchive(Readable.from(chunks))).toEqual({ index: 42, bytes: whole.length });
});

test('B1: a snapshot that is cut at any byte is broken', async () => {
  const whole = await archiveOf(STATE);
  const verdicts = await Promise.all([...whole.keys()].map((end) => verdictOn(whole.subarray(0, end))));
  expect(new Set(verdicts)).toEqual(new Set(['broken-snapshot']));
});

test('B1: a snapshot with any byte changed is broken, unless it unpacks to the same', async () => {
  const whole = await archiveOf(STATE);
  for (const [at, byte] of whole.entries()) {
    const changed = Buffer.from(whole.with(at, byte ^ 1));
    const isSame = await promisify(gunzip)(changed).then(
      (tar) => tar.equals(gunzipSync(whole)),
      () => false,
    );
    expect(await verdictOn(changed)).toBe(isSame ? 'whole' : 'broken-snapshot');
  }
});

test.each([
  ['state.bin does not match', (files) => ({ ...files, 'state.bin': 'another' })],
  ['meta.json does not match', (files) => ({ ...files, 'meta.json': '{"Index":43}' })],
  ['meta.json does not match', without('SHA256SUMS')],
  ['it has no state.bin', without('state.bin')],
])('a sound gzip is broken if %s', async (reason, edit) => {
  await expect(checkArchive(Readable.from([await archiveOf(STATE, edit)]))).rejects.toThrow(reason);
});

test("a gateway's page is broken, alone or after a snapshot", async () => {
  const page = Buffer.from('<html>Sign in</html>'.repeat(10_000));
  expect(await verdictOn(page, page)).toBe('broken-snapshot');
  expect(await verdictOn(await archiveOf(STATE), page, page)).toBe('broken-snapshot');
  expect(await verdictOn(await archiveOf(STATE), Buffer.alloc(200_000), page)).toBe('broken-snapshot');
});
