import { expect, onTestFinished, test } from 'vitest';
import { agentApi } from '../../sandbox/agents/agent-api.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startProxy } from '../support/proxy.ts';

test('an agent that cannot start is reported with the end of its log', async () => {
  await expect(startNomad({ config: 'no_such_key = 1' })).rejects.toThrow(
    /nomad exited before[^]*no_such_key/,
  );
});

test('the proxy passes, drops, loses and answers calls, and Consul keeps its data over a restart', async () => {
  const consul = await startConsul();
  onTestFinished(consul.stop);
  const proxy = await startProxy(consul.address);
  onTestFinished(proxy.stop);
  const put = (key: string) => agentApi(proxy.address)('PUT', `/v1/kv/${key}`, 1, consul.token);

  proxy.onCall = (_, index) => (['pass', 'drop', 'lose', { status: 429, body: 'Slow down' }] as const)[index];
  await put('passed');
  await expect(put('dropped')).rejects.toThrow('socket hang up');
  await expect(put('lost')).rejects.toThrow('socket hang up');
  await expect(put('answered')).rejects.toThrow('429 Slow down');
  expect(proxy.calls[0]).toMatchObject({ method: 'PUT', path: '/v1/kv/passed', body: '1' });

  await consul.restart();
  expect(await consul.api('GET', '/v1/kv/?keys')).toEqual(['lost', 'passed']);
});
