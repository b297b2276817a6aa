import { HOUR } from '../../lib/core/clock.ts';
import { EVENT_BUS_VARIABLE } from '../../lib/deployment/names.ts';
import { completeFromEnvironment, environmentWarnings } from '../../lib/manifest/environment.ts';
import { loadManifest, type LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { performRun } from '../../lib/run/lifecycle.ts';
import type { Run } from '../../lib/run/run.ts';
import { log, type Globals } from '../views/terminal.ts';

/** Gives `work` a run over the manifest, whose missing addresses and credentials come from the environment. */
export async function withRun<T>(
  source: Globals | object,
  work: (run: Run, loaded: LoadedManifest) => Promise<T>,
): Promise<T> {
  const loaded = loadManifest('file' in source ? source.file : source);
  for (const warning of [...loaded.warnings, ...environmentWarnings(loaded.manifest, process.env)])
    log.warn(warning);
  const manifest = completeFromEnvironment(loaded.manifest, process.env);
  const eventBus = process.env[EVENT_BUS_VARIABLE];
  return performRun({ manifest, log, timeAllowed: HOUR, eventBus }, (run) => work(run, loaded));
}
