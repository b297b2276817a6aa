import { statSync } from 'node:fs';
import { stringify } from 'yaml';
import { asWritten, importAcl } from '../../lib/acl/import.ts';
import { withoutEmpty } from '../../lib/core/empty.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { inCluster } from '../../lib/core/failure.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';
import { VARIABLES } from '../../lib/manifest/environment.ts';
import { selectCluster, selectClusters } from '../../lib/manifest/selection.ts';
import { attemptEach } from '../../lib/run/each.ts';
import type { Run } from '../../lib/run/run.ts';
import { importVolumes } from '../../lib/volumes/import.ts';
import { withRun } from '../run/command-run.ts';
import { log, present, type Globals } from '../views/terminal.ts';

/** In `steward import > steward.yaml`, the shell has made the file, empty, by now. */
const hasManifest = (file: string): boolean => Boolean(statSync(file, { throwIfNoEntry: false })?.size);

/** A manifest of the clusters that the environment names. */
function fromEnvironment(): object {
  const types = Object.entries(VARIABLES).flatMap(([type, { address }]) =>
    process.env[address] ? [type] : [],
  );
  if (types.length > 0)
    return { name: 'imported', clusters: Object.fromEntries(types.map((type) => [type, { type }])) };
  throw new StewardError('incomplete', 'There is no manifest, and no cluster in the environment', {
    remedy: 'Set NOMAD_ADDR and NOMAD_TOKEN, or CONSUL_HTTP_ADDR and CONSUL_HTTP_TOKEN.',
  });
}

/** `declared` is the cluster before the environment has filled it in. */
async function importCluster(run: Run, cluster: Cluster, declared: Cluster): Promise<[string, object]> {
  const { name, type, address } = cluster;
  const { credential, tls, headers, httpAuth } = declared;
  const keys = {
    type,
    address,
    ...(cluster.type === 'nomad'
      ? { region: cluster.region }
      : { namespace: cluster.namespace, partition: cluster.partition }),
    ...asWritten({ credential, tls, headers, httpAuth }, () => undefined),
    ...(await importAcl(run, cluster)),
    ...(cluster.type === 'nomad' && (await importVolumes(run, cluster))),
  };
  return [name, withoutEmpty(keys)];
}

export async function importManifest(globals: Globals, options: { cluster?: string }): Promise<void> {
  const source = hasManifest(globals.file) ? globals : fromEnvironment();
  if (source !== globals)
    log.info(`There is no ${globals.file}, so the clusters are those of the environment.`);
  await withRun(source, async (run, loaded) => {
    const { results, failures } = await attemptEach(
      run,
      selectClusters(run.manifest, options.cluster),
      inCluster,
      (cluster) => importCluster(run, cluster, selectCluster(loaded.manifest, cluster.name)),
    );
    const manifest = { name: run.manifest.name, clusters: Object.fromEntries(results) };
    const result = { ...(results.length > 0 && manifest), ...(failures.length > 0 && { failures }) };
    present(globals, result, () =>
      results.length > 0
        ? stringify(manifest, { lineWidth: 0, aliasDuplicateObjects: false }).replace(/\n$/, '')
        : '',
    );
  });
}
