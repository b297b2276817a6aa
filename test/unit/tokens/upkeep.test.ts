import { expect, test } from 'vitest';
import { decideOrphans } from '../../../lib/tokens/sweep/orphans.ts';
import { whyKeep } from '../../../lib/tokens/sweep/upkeep.ts';
import { ARN, HERE, minted, T0 } from './facts.ts';

const token = minted('old', undefined, T0);

test.each([
  ['nothing stands in the way', { inUse: 'another' }, undefined],
  ['it is the credential', { inUse: 'old' }, expect.stringContaining('credential')],
  ['a place cannot be read', { failure: { message: 'Denied.' } }, expect.stringContaining('Denied.')],
  [
    'a place lacks its successor',
    { undelivered: [{ place: { name: 'p' } }] },
    expect.stringContaining('reached p'),
  ],
])('a token past its grace, where %s', (_, upkeep: any, reason) => {
  expect(whyKeep(token, { undelivered: [], ...upkeep })).toEqual(reason);
});

test.each([
  ['is gone', {}, 1, 0],
  ['is scheduled for deletion', { secret: { arn: ARN, isDeleted: true }, here: undefined }, 1, 0],
  ['is still there', { secret: { arn: ARN, isDeleted: false } }, 0, 1],
  ['is in another account', { here: 'aws:us-east-1:999999999999' }, 0, 0],
  ['may be in another account', { here: undefined }, 0, 1],
  ['is gone, and it is the credential', { inUse: 'old' }, 0, 1],
])('a token whose secret is not declared and %s', (_, facts, revoked, warned) => {
  const orphans = { name: 'm/c/ci', listed: [token], secret: undefined, here: HERE, inUse: undefined };
  const { steps = [], warnings = [] } = decideOrphans({ ...orphans, ...facts });

  expect([steps.length, warnings.length]).toEqual([revoked, warned]);
});
