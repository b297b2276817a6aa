import { messageOf } from '../../lib/core/errors.ts';
import type { Log } from '../../lib/core/log.ts';
import { startConsul, type Consul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import type { DemoContext } from './context.ts';

export type Playground = Omit<DemoContext, 'say' | 'show'> & { readonly stop: () => Promise<void> };

async function consulIfPossible(log: Log): Promise<Consul | undefined> {
  try {
    await findProgram('consul', (message) => log.info(message));
    return await startConsul();
  } catch (error) {
    log.warn(`Going on without Consul. ${messageOf(error)}`);
    return undefined;
  }
}

/** Nomad, Consul where it can be had, and the AWS stand-in with each cluster's management token in a secret. */
export async function startPlayground(log: Log): Promise<Playground> {
  await findProgram('nomad', (message) => log.info(message));
  log.info('Starting real agents on loopback...');
  // Nomad goes first: if it fails, nothing else must be left to keep this process alive.
  const nomad = await startNomad({ clients: 1 });
  const [consul, aws] = await Promise.all([consulIfPossible(log), startAws()]);

  function reach(type: string, { address, token }: { address: string; token: string }): object {
    const secret = `demo/${type}/credential`;
    aws.secrets.createSecret({ Name: secret, SecretString: token });
    return { type, address, credential: { secret } };
  }

  return {
    nomad,
    consul,
    aws,
    clusters: { nomad: reach('nomad', nomad), consul: consul && reach('consul', consul) },
    async stop() {
      await Promise.all([aws.stop(), nomad.stop(), consul?.stop()]);
    },
  };
}
