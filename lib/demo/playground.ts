import { messageOf } from '../errors.ts';
import type { Log } from '../run/run.ts';
import { startAws } from '../sandbox/aws.ts';
import { startConsul, type Consul } from '../sandbox/consul.ts';
import { startNomad } from '../sandbox/nomad.ts';
import { findProgram } from '../sandbox/programs.ts';
import type { Stage } from './stage.ts';

export type Playground = Omit<Stage, 'say' | 'show'> & { readonly stop: () => Promise<void> };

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
  const [nomad, consul, aws] = await Promise.all([
    startNomad({ clients: 1 }),
    consulIfPossible(log),
    startAws(),
  ]);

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
