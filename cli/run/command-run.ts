import { publishEvents } from '../../lib/clients/aws/events.ts';
import { HOUR } from '../../lib/core/clock.ts';
import { EVENT_BUS_VARIABLE } from '../../lib/deployment/names.ts';
import { completeFromEnvironment } from '../../lib/manifest/environment.ts';
import { loadManifest, type LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { Run } from '../../lib/run/run.ts';
import { log, type Globals } from '../views/terminal.ts';

/** Gives `work` a run over the manifest, with what that omits taken from the environment. */
export async function withRun<T>(
  source: Globals | object,
  work: (run: Run, loaded: LoadedManifest) => Promise<T>,
): Promise<T> {
  const loaded = loadManifest('file' in source ? source.file : source);
  for (const warning of loaded.warnings) log.warn(warning);
  const run = new Run({
    manifest: completeFromEnvironment(loaded.manifest, process.env),
    log,
    timeLimit: HOUR,
  });
  try {
    const result = await work(run, loaded);
    const bus = process.env[EVENT_BUS_VARIABLE];
    if (bus) await publishEvents(run, bus, run.manifest.name, run.events);
    return result;
  } finally {
    await run.close();
  }
}
