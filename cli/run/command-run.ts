import { HOUR } from '../../lib/core/clock.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { EVENT_BUS_VARIABLE } from '../../lib/deployment/names.ts';
import { address, type Cluster, type Manifest } from '../../lib/manifest/cluster.ts';
import { completeFromEnvironment, environmentWarnings } from '../../lib/manifest/environment.ts';
import { loadManifest, type LoadedManifest } from '../../lib/manifest/loader/load.ts';
import { manifestName } from '../../lib/manifest/schema.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { performRun } from '../../lib/run/lifecycle.ts';
import type { Run } from '../../lib/run/run.ts';
import { certificateWarnings, checkCertificates } from '../../lib/status/certificates.ts';
import { log, warnOnce, type Globals } from '../views/terminal.ts';

export function parseTunnel(flag: string): [cluster: string, url: string] {
  const [, name = '', url] = /^([^=]*)=(.*)$/.exec(flag) ?? [];
  const via = address.safeParse(url).data;
  if (via) return [name, via];
  throw new StewardError('usage', '--via takes CLUSTER=URL, as in --via apps=https://localhost:14646.');
}

/** Has each cluster that `--via` names reached at that URL. Its address stays, for stored values and comparisons. */
export function withTunnels(manifest: Manifest, flags: readonly string[] = []): Manifest {
  const tunnels = new Map<Cluster, string>();
  for (const [name, via] of flags.map(parseTunnel)) tunnels.set(selectCluster(manifest, name), via);
  return {
    ...manifest,
    clusters: manifest.clusters.map((cluster) => ({ ...cluster, via: tunnels.get(cluster) })),
  };
}

/** `--name` stands for a manifest of which only the deployed functions know the rest. */
function load(source: Globals | object): LoadedManifest {
  if (!('file' in source)) return loadManifest(source);
  if (source.name === undefined) return loadManifest(source.file);
  const { data: name, error } = manifestName.safeParse(source.name);
  if (!name) throw new StewardError('usage', `--name ${error?.issues[0]?.message}`);
  return { manifest: { name, clusters: [] }, document: {}, warnings: [], localSecrets: [] };
}

/** Gives `work` a run over the manifest, whose missing addresses and credentials come from the environment. */
export async function withRun<T>(
  source: Globals | object,
  work: (run: Run, loaded: LoadedManifest) => Promise<T>,
): Promise<T> {
  const loaded = load(source);
  for (const warning of [...loaded.warnings, ...environmentWarnings(loaded.manifest, process.env)])
    log.warn(warning);
  const tunnels = 'via' in source && source.name === undefined ? source.via : [];
  const manifest = withTunnels(completeFromEnvironment(loaded.manifest, process.env), tunnels);
  const eventBus = process.env[EVENT_BUS_VARIABLE];
  return performRun({ manifest, log: { ...log, warn: warnOnce }, timeAllowed: HOUR, eventBus }, (run) =>
    work(run, loaded).finally(() => certificateWarnings(checkCertificates(run)).forEach(warnOnce)),
  );
}
