import { findNomad, findProgram } from '../../sandbox/processes/programs.ts';

/** Vitest's global set-up: installs what is missing once, before test files race to. */
export async function setup(): Promise<void> {
  for (const name of ['nomad', 'consul', 'moto_server', 'node24'] as const) {
    await findProgram(name, (message) => console.error(message));
  }
  await findNomad('1.9.7', (message) => console.error(message));
}
