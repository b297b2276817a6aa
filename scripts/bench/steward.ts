import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { packagePath } from '../../lib/core/package-root.ts';
import { startConsul } from '../../sandbox/agents/consul.ts';
import { startNomad } from '../../sandbox/agents/nomad.ts';
import { startAws } from '../../sandbox/aws/stand-in.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { timeProgram, type Cost } from './measure.ts';
import type { Server } from './peers.ts';

export const CLI = [process.execPath, packagePath('dist/cli/steward.js')];
export const RULES = { nomad: 'node { policy = "read" }', consul: 'operator = "read"' };

export interface Subject extends Server {
  readonly type: keyof typeof RULES;
  /** Times the built CLI. */
  readonly steward: (...args: string[]) => Promise<Cost>;
  readonly stop: () => Promise<void>;
}

export const named = <T>(count: number, prefix: string, value: T): Record<string, T> =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, value]));

/** A fresh agent and AWS stand-in, with a YAML manifest of these declarations and a policy `reader` applied. */
export async function startSubject(
  type: Subject['type'],
  declarations: object,
  secrets: Record<string, string> = {},
): Promise<Subject> {
  const [agent, aws] = await Promise.all([type === 'nomad' ? startNomad() : startConsul(), startAws()]);
  const { address, token } = agent;
  for (const [Name, SecretString] of Object.entries(secrets))
    aws.secrets.createSecret({ Name, SecretString });
  const folder = scratchFolder('bench').path;
  const cluster = {
    type,
    address,
    credential: token,
    policies: { reader: { rules: RULES[type] } },
    ...declarations,
  };
  writeFileSync(
    join(folder, 'steward.yaml'),
    stringify({ name: 'bench', clusters: { c: cluster } }, { aliasDuplicateObjects: false }),
  );
  const steward = (...args: string[]): Promise<Cost> => timeProgram([...CLI, ...args], folder, aws.env);
  await steward('apply', '--yes');
  return {
    type,
    address,
    token,
    steward,
    stop: () => Promise.all([agent.stop(), aws.stop()]).then(() => undefined),
  };
}
