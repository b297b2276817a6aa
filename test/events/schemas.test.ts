import fc from 'fast-check';
import { expect, test } from 'vitest';
import { reconcileRequest, sweepRequest } from '../../events/by-hand.ts';
import { parseEvent } from '../../events/parse.ts';
import { rotationEvent } from '../../events/rotation.ts';
import { queueBatch } from '../../events/sqs.ts';
import { triggerOf } from '../../events/volume-events.ts';

const seeded = { seed: 20261225, numRuns: 300 };
const REQUEST = {
  steward: 'prod',
  cluster: 'apps',
  volume: 'tenant',
  id: 'a',
  node: { name: 'n' },
  capacity: '1GiB',
};
const requested = (detail) => triggerOf({ 'detail-type': 'Volume Requested', detail }, 'prod', 0);

const PARSERS: [string, (event: unknown) => unknown, object][] = [
  [
    'a sweep by hand',
    (event) => parseEvent(sweepRequest, event),
    { dryRun: true, cluster: 'apps', rotate: ['apps/ci'] },
  ],
  [
    'a sync by hand',
    (event) => parseEvent(reconcileRequest, event),
    { dryRun: true, cluster: 'apps', prune: true },
  ],
  [
    'a rotation',
    (event) => parseEvent(rotationEvent, event),
    { Step: 'testSecret', SecretId: 's', ClientRequestToken: 'v'.repeat(32), RotationToken: 't' },
  ],
  ['a batch', (event) => parseEvent(queueBatch, event), { Records: [] }],
  ['a volume request', requested, REQUEST],
];

test.each(PARSERS)(
  '%s, with any field spoilt, is taken or refused in words that quote no value',
  (_, parse, valid) => {
    expect(parse(valid)).toBeDefined();
    const value = fc.oneof(fc.jsonValue(), fc.constantFrom('canary!', ['canary!'], { key: 'canary!' }));
    const refusalOf = (event) => {
      try {
        return void parse(event);
      } catch (error: any) {
        return error;
      }
    };
    fc.assert(
      fc.property(fc.constantFrom(...Object.keys(valid)), value, (key, spoilt) => {
        const refusal = refusalOf({ ...valid, [key]: spoilt });
        return (
          !refusal ||
          (refusal.code === 'invalid-event' &&
            refusal.message.includes(key) &&
            !refusal.message.includes('canary'))
        );
      }),
      seeded,
    );
  },
);

test('V4: a request with any key of its own is refused', () => {
  const key = fc.oneof(fc.constantFrom('hostPath', 'pluginId', 'parameters', 'Volume'), fc.string());
  fc.assert(
    fc.property(
      key.filter((name) => !(name in REQUEST)),
      (name) => {
        expect(() => requested({ ...REQUEST, [name]: 'x' })).toThrow(/Unrecognized key/);
      },
    ),
    seeded,
  );
});

test('V4: an id that is taken is one harmless segment of a path', () => {
  const id = fc.string({ unit: fc.constantFrom(...'aZ0-_./\\ %\n\0{}'.split('')), maxLength: 4 });
  const isTaken = (text: string) => {
    try {
      return Boolean(requested({ ...REQUEST, id: text }));
    } catch {
      return false;
    }
  };
  fc.assert(
    fc.property(
      id,
      (text) => !isTaken(text) || (encodeURIComponent(text) === text && !/^$|^-|\./.test(text)),
    ),
    seeded,
  );
  expect(isTaken('a-0_Z')).toBe(true);
});

test('V6: a release is no later than its message, and a request keeps its time', () => {
  const [before, sent, ahead] = ['09', '10', '12'].map((hour) => `2026-03-01T${hour}:00:00.000Z`);
  const read = (type, time) =>
    triggerOf({ 'detail-type': `Volume ${type}`, time, detail: REQUEST }, 'prod', Date.parse(sent));
  expect(read('Released', ahead)).toMatchObject({ request: { time: sent } });
  expect(read('Released', before)).toMatchObject({ request: { time: before } });
  expect(read('Requested', ahead)).toMatchObject({ request: { time: ahead } });
});
