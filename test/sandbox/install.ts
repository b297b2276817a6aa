import { findNomad, findProgram } from '../../sandbox/processes/programs.ts';
import { findTool } from '../support/tools.ts';

/** Vitest's global set-up: installs what is missing once, before test files race to. */
export async function setup(): Promise<void> {
  await findProgram('nomad', console.error);
  await findProgram('consul', console.error);
  await findTool('moto_server', console.error);
  await findTool('node24', console.error);
  await findNomad('1.9.7', console.error);
}
