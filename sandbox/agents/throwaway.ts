// A server that loads a real cluster's snapshot, and must act on none of it. Like every agent of the sandbox, it is on
// loopback, has none of the shell's variables, checks for no update and looks for no Consul or Vault.

import { randomBytes } from 'node:crypto';
import { findProgram } from '../processes/programs.ts';
import { startConsul, type Consul } from './consul.ts';
import { startNomad, type Nomad } from './nomad.ts';

export async function startThrowaway(
  type: 'nomad' | 'consul',
  onProgress?: (message: string) => void,
): Promise<Nomad | Consul> {
  await findProgram(type, onProgress);
  // No other agent can join it without this key.
  const encrypt = `encrypt = "${randomBytes(32).toString('base64')}"`;
  if (type === 'nomad') return startNomad({ config: `server {\n${encrypt}\nnum_schedulers = 0\n}` });
  // A leader with the mesh on would call the authority that the snapshot names, which may be Vault or AWS.
  return startConsul({ config: `${encrypt}\nconnect { enabled = false }` });
}
