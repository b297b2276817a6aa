import { statSync } from 'node:fs';
import { stringify } from 'yaml';
import { withoutEmpty } from '../../lib/core/empty.ts';
import { StewardError } from '../../lib/core/errors.ts';
import { inCluster } from '../../lib/core/failure.ts';
import { isThere } from '../../lib/core/text-file.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';
import { selectCluster, selectClusters } from '../../lib/manifest/selection.ts';
import { attemptEach } from '../../lib/run/each.ts';
import type { Run } from '../../lib/run/run.ts';
import { asWritten, importAcl } from '../../lib/sync/import.ts';
import { prepareTokenImport } from '../../lib/tokens/migration/import-tokens.ts';
import { importVolumes } from '../../lib/volumes/import.ts';
import { withRun } from '../run/command-run.ts';
import { exportedTokens, manifestOfEnvironment } from '../run/source.ts';
import { present, type Globals } from '../views/terminal.ts';

interface ImportFlags {
  readonly cluster?: string;
  readonly tokens?: boolean;
  readonly secrets?: string;
}

/** `declared` is the cluster before the environment has filled it in. */
async function importCluster(run: Run, cluster: Cluster, declared: Cluster): Promise<object> {
  const { type, address } = cluster;
  const { credential, tls, headers, httpAuth } = declared;
  return {
    type,
    address,
    ...(cluster.type === 'nomad'
      ? { region: cluster.region }
      : { namespace: cluster.namespace, partition: cluster.partition }),
    ...asWritten({ credential, tls, headers, httpAuth }, () => undefined),
    ...(await importAcl(run, cluster)),
    ...(cluster.type === 'nomad' && (await importVolumes(run, cluster))),
  };
}

export async function importManifest(
  globals: Globals,
  { cluster: only, tokens, secrets }: ImportFlags,
): Promise<void> {
  if (secrets !== undefined && !tokens) throw new StewardError('usage', '--secrets needs --tokens.');
  // In `steward import > steward.yaml`, the shell has made the file, empty, by now.
  const hasManifest = isThere(globals.file) && statSync(globals.file, { throwIfNoEntry: false })?.size !== 0;
  await withRun(hasManifest ? globals : manifestOfEnvironment(globals), async (run, loaded) => {
    const clusters = selectClusters(run.manifest, only);
    const importTokens = tokens
      ? await prepareTokenImport(run, { secrets, exported: exportedTokens() })
      : undefined;
    const { results, failures } = await attemptEach(run, clusters, inCluster, async (cluster) => {
      const keys = await importCluster(run, cluster, selectCluster(loaded.manifest, cluster.name));
      return [cluster.name, withoutEmpty({ ...keys, tokens: await importTokens?.(cluster) })] as const;
    });
    const manifest = { name: run.manifest.name, clusters: Object.fromEntries(results) };
    const result = { ...(results.length > 0 && manifest), ...(failures.length > 0 && { failures }) };
    present(globals, result, () =>
      results.length > 0
        ? stringify(manifest, { lineWidth: 0, aliasDuplicateObjects: false }).replace(/\n$/, '')
        : '',
    );
  });
}
