import { publishEvents } from '../aws/events.ts';
import { HOUR } from '../clock.ts';
import { EVENT_BUS_VARIABLE } from '../deployment.ts';
import { completeFromEnvironment } from '../manifest/environment.ts';
import { loadManifest, type LoadedManifest } from '../manifest/load.ts';
import { Run } from '../run/run.ts';
import { log, type Globals } from './terminal.ts';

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
