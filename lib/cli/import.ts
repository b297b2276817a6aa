import { statSync } from 'node:fs';
import { stringify } from 'yaml';
import { importAcl } from '../acl/import.ts';
import { StewardError } from '../errors.ts';
import { isUnset } from '../go-struct.ts';
import { VARIABLES } from '../manifest/environment.ts';
import type { Cluster } from '../manifest/schema.ts';
import { selectClusters } from '../manifest/selection.ts';
import { inSecretsManager } from '../manifest/values.ts';
import { attemptEach } from '../run/each.ts';
import type { Run } from '../run/run.ts';
import { importVolumes } from '../volumes/import.ts';
import { withRun } from './command-run.ts';
import { present, type Globals } from './terminal.ts';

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

async function importCluster(run: Run, cluster: Cluster): Promise<[string, object]> {
  const { name, type, address, credential } = cluster;
  const keys = {
    type,
    address,
    region: cluster.type === 'nomad' && cluster.region,
    // Any other form may be the token itself.
    credential: inSecretsManager(credential) && credential,
    ...(await importAcl(run, cluster)),
    ...(cluster.type === 'nomad' && (await importVolumes(run, cluster))),
  };
  return [name, Object.fromEntries(Object.entries(keys).filter(([, value]) => !isUnset(value)))];
}

export async function importManifest(globals: Globals, options: { cluster?: string }): Promise<void> {
  const source = hasManifest(globals.file) ? globals : fromEnvironment();
  await withRun(source, async (run) => {
    const { results, failures } = await attemptEach(
      selectClusters(run.manifest, options.cluster),
      ({ name }) => name,
      (cluster) => importCluster(run, cluster),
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
