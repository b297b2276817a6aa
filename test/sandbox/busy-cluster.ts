// Runs a task, then restarts its client, then stops or crashes. Each step waits for a word on stdin.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { startNomad } from '../../sandbox/agents/nomad.ts';

const nomad = await startNomad();
const client = await nomad.addClient();
const task = { Name: 'sleep', Driver: 'raw_exec', Config: { command: '/bin/sleep', args: ['300'] } };
await nomad.api('POST', '/v1/jobs', { Job: { ID: 'sleep', TaskGroups: [{ Name: 'sleep', Tasks: [task] }] } });
while (!JSON.stringify(await nomad.api('GET', '/v1/allocations')).includes('"State":"running"'))
  await sleep(100);

console.log('running');
await once(process.stdin, 'data');
await client.restart();
console.log('restarted');
const [order] = await once(process.stdin, 'data');
if (String(order) === 'stop') await nomad.stop();
else throw new Error('A crash');
