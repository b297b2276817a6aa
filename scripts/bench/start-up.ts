import { statSync } from 'node:fs';
import { packagePath } from '../../lib/core/package-root.ts';
import * as functions from '../../lib/deployment/functions.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { race, timeProgram, type Row } from './measure.ts';
import { CLI } from './steward.ts';

const ROUNDS = 21;

function loadHandlers(label: string, node: string): Promise<Row[]> {
  const handlers = Object.values(functions).map(({ name }) => {
    const file = packagePath('dist', 'functions', name, 'index.cjs');
    return [
      `${name}, ${(statSync(file).size / 1e6).toFixed(2)} MB`,
      () => timeProgram([node, file]),
    ] as const;
  });
  return race(ROUNDS, { [label]: () => timeProgram([node, '-e', '0']), ...Object.fromEntries(handlers) });
}

/** Lambda runs Node 24, but conda-forge's build of it starts slowly, which flatters the ratio. */
export const benchHandlers = async (): Promise<Row[]> => [
  ...(await loadHandlers(`bare Node ${process.versions.node}`, process.execPath)),
  ...(await loadHandlers('bare Node 24', await findProgram('node24'))),
];

export const benchHelp = (): Promise<Row[]> =>
  race(ROUNDS, {
    'bare Node': () => timeProgram([process.execPath, '-e', '0']),
    'steward --help': () => timeProgram([...CLI, '--help']),
  });
