import { statSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { packagePath } from '../../lib/core/package-root.ts';
import * as functions from '../../lib/deployment/functions.ts';
import { findProgram } from '../../sandbox/processes/programs.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';
import { commonJs } from '../bundle-options.ts';
import { race, timeProgram, type Contender, type Row } from './measure.ts';
import { CLI } from './steward.ts';

const ROUNDS = 21;

/** The packages that every handler loads, and nothing of Steward's. */
const EMPTY_HANDLER = `
  export { Logger } from '@aws-lambda-powertools/logger';
  export { Metrics } from '@aws-lambda-powertools/metrics';
  export { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
  export { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
  export { default as middy } from '@middy/core';
  export { Pool } from 'undici';
  export { object, string } from 'zod';`;

function loadHandlers(label: string, node: string, emptyHandler: string): Promise<Row[]> {
  const loading = (name: string, file: string): [string, Contender] => [
    `${name}, ${(statSync(file).size / 1e6).toFixed(2)} MB`,
    () => timeProgram([node, file]),
  ];
  const handlers = Object.values(functions).map(({ name }) =>
    loading(name, packagePath('dist', 'functions', name, 'index.cjs')),
  );
  return race(ROUNDS, {
    ...Object.fromEntries([loading(`empty, on ${label}`, emptyHandler), ...handlers]),
    [`bare ${label}`]: () => timeProgram([node, '-e', '0']),
  });
}

/** Lambda runs Node 24, but conda-forge's build of it starts slowly, which flatters the ratio. */
export async function benchHandlers(): Promise<Row[]> {
  const outfile = join(scratchFolder('bench').path, 'empty.cjs');
  await build({ ...commonJs, stdin: { contents: EMPTY_HANDLER, resolveDir: packagePath() }, outfile });
  return [
    ...(await loadHandlers(`Node ${process.versions.node}`, process.execPath, outfile)),
    ...(await loadHandlers('Node 24', await findProgram('node24'), outfile)),
  ];
}

export const benchHelp = (): Promise<Row[]> =>
  race(ROUNDS, {
    'bare Node': () => timeProgram([process.execPath, '-e', '0']),
    'steward --help': () => timeProgram([...CLI, '--help']),
  });
