import { expect, test } from 'vitest';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';

const warningsOf = (keys) =>
  loadManifest({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys } } }).warnings;
const warningsFor = (rotation) =>
  warningsOf({ tokens: { ci: { policies: 'deploy', ttl: 'never', rotation } } });

test.each([
  '/8 * * ?',
  '2/10 * * ?',
  '18 ? * SAT',
  '1 ? 1/3 SUN#1',
  '17 L * ?',
  '8 ? * MON-FRI',
  '16 1,15 * ?',
  '0 1/2 JAN,APR ?',
  '0 ? * L',
])('cron(0 %s *), a form that Secrets Manager documents, draws no warning', (fields) => {
  expect(warningsFor({ schedule: `cron(0 ${fields} *)` })).toEqual([]);
});

test.each([
  [{ schedule: 'cron(0 6,18 * * ? *)' }, /ci.rotation has 6,18 as its hours.*6\/12/],
  [{ schedule: 'cron(0 8-20/4 * * ? *)' }, /8-20\/4 as its hours/],
  [{ schedule: 'cron(0 8 15W * ? *)' }, /15W as its day/],
  [{ schedule: 'cron(0 8 1 1-6/2 ? *)' }, /1-6\/2 as its month/],
  [{ every: '7h', window: '7h' }, /cross midnight.*3h or less/],
])('%j loads, with a warning', (rotation, message) => {
  expect(warningsFor(rotation)).toEqual([expect.stringMatching(message)]);
});

test.each([
  { every: '7h', window: '3h' },
  { every: '8h', window: '8h' },
])('%j ends by midnight', (rotation) => {
  expect(warningsFor(rotation)).toEqual([]);
});

test("a credential's schedule is checked too", () => {
  const keys = {
    credential: { secret: 'credential' },
    credentialRotation: { schedule: 'cron(0 8 LW * ? *)' },
  };
  expect(warningsOf(keys)).toEqual([expect.stringMatching(/credentialRotation has LW/)]);
});
