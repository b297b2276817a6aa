import { agentApi } from '../../sandbox/agents/agent-api.ts';
import { Daemon, orStop } from '../../sandbox/processes/daemon.ts';
import { awsEnvironment, type Environment } from '../../sandbox/processes/environment.ts';
import { LOOPBACK } from '../../sandbox/processes/ports.ts';
import { findTool } from './tools.ts';

export interface Moto {
  readonly endpoint: string;
  readonly env: Environment;
  readonly stop: () => Promise<void>;
}

/** moto's server on loopback: a second opinion beside our own AWS stand-in. */
export async function startMoto(): Promise<Moto> {
  const program = await findTool('moto_server');
  const daemon = await Daemon.create('moto');
  const endpoint = `http://${LOOPBACK}:${daemon.ports.http}`;
  await orStop(daemon, async () => {
    await daemon.start(program, ['--host', LOOPBACK, '--port', String(daemon.ports.http)]);
    await daemon.waitUntil('it listened', () => agentApi(endpoint)('GET', '/moto-api/data.json'));
  });
  return { endpoint, env: awsEnvironment(endpoint, 'us-east-1'), stop: () => daemon.stop() };
}
