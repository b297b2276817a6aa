import { StewardError } from '../../lib/core/errors.ts';
import { isThere } from '../../lib/core/text-file.ts';
import { tokenInEnvironment, VARIABLES } from '../../lib/manifest/environment.ts';
import type { Reference } from '../../lib/values/references.ts';
import { log, type Globals } from '../views/terminal.ts';

/** For a command that needs no manifest. */
export const manifestOrEnvironment = (globals: Globals): Globals | object =>
  isThere(globals.file) ? globals : manifestOfEnvironment(globals);

/** A manifest of the clusters that the environment names. */
export function manifestOfEnvironment({ file }: Globals): object {
  const types = Object.entries(VARIABLES).flatMap(([type, { address }]) =>
    process.env[address] ? [type] : [],
  );
  if (types.length === 0) {
    throw new StewardError('incomplete', 'There is no manifest, and no cluster in the environment', {
      remedy: 'Set NOMAD_ADDR and NOMAD_TOKEN, or CONSUL_HTTP_ADDR and CONSUL_HTTP_TOKEN.',
    });
  }
  log.info(`There is no ${file}, so the clusters are those of the environment.`);
  return { name: 'imported', clusters: Object.fromEntries(types.map((type) => [type, { type }])) };
}

export const exportedTokens = (): Reference[] =>
  (['nomad', 'consul'] as const).flatMap((type) => tokenInEnvironment(process.env, type) ?? []);
