import { statSync } from 'node:fs';
import { FUNCTIONS } from '../../lib/deployment.ts';
import { packagePath } from '../../lib/package-root.ts';
import { findProgram } from '../../lib/sandbox/programs.ts';
import { race, timeProgram, type Row } from './measure.ts';
import { CLI } from './steward.ts';

const ROUNDS = 21;

/** On Node 24, as in Lambda. */
export async function benchHandlers(): Promise<Row[]> {
  const node = await findProgram('node24');
  const handlers = FUNCTIONS.map((kind) => {
    const file = packagePath('dist', 'functions', kind, 'index.cjs');
    return [
      `${kind}, ${(statSync(file).size / 1e6).toFixed(2)} MB`,
      () => timeProgram([node, file]),
    ] as const;
  });
  return race(ROUNDS, { 'bare Node': () => timeProgram([node, '-e', '0']), ...Object.fromEntries(handlers) });
}

export const benchHelp = (): Promise<Row[]> =>
  race(ROUNDS, {
    'bare Node': () => timeProgram([process.execPath, '-e', '0']),
    'steward --help': () => timeProgram([...CLI, '--help']),
  });
