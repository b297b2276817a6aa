import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../lib/core/clock.ts';
import { awsRefusal, isAwsCall, startEstate } from '../tokens/estate.ts';
import { useProducts } from '../tokens/products.ts';

const products = useProducts();

test('sweeps from cron add one version in a half hour for a rotation that keeps failing', async () => {
  const estate = await startEstate(products.nomad);
  await estate.rotate();
  await products.nomad.remove(estate.stored().accessor_id);
  estate.toAws.onCall = (call) => (isAwsCall('UpdateSecretVersionStage')(call) ? awsRefusal() : 'pass');
  estate.aws.calls.length = 0;

  const toNextHour = HOUR - (Date.now() % HOUR);
  for (let minute = 0; minute < 60; minute += 10) {
    const { failures } = await estate.sweep({ ahead: toNextHour + minute * MINUTE });
    expect(failures).toHaveLength(1);
  }
  const puts = estate.aws.calls.filter(({ action }) => action.endsWith('PutSecretValue'));
  expect(new Set(puts.map(({ input }) => input.ClientRequestToken)).size).toBe(2);

  estate.resetProxies();
  expect((await estate.rotate()).rotated).toEqual(['c/ci']);
});
