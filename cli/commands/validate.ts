import { shownPath } from '../../lib/core/text-file.ts';
import { aclWarnings } from '../../lib/manifest/acl.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { misspeltNamespaceWarnings } from '../../lib/manifest/policy-namespaces.ts';
import { count, present, type Globals } from '../views/terminal.ts';

export function validate(globals: Globals): void {
  const { manifest, warnings } = loadManifest(globals.file);
  const summary = {
    name: manifest.name,
    clusters: manifest.clusters.map(({ name }) => name),
    tokens: declaredTokens(manifest).map(({ id }) => id),
    warnings: [
      ...warnings,
      ...manifest.clusters.flatMap(aclWarnings),
      ...manifest.clusters.flatMap(misspeltNamespaceWarnings),
    ],
  };
  present(
    globals,
    summary,
    ({ clusters, tokens }) =>
      `${shownPath(globals.file)} is valid: ${count(clusters.length, 'cluster')}, ${count(tokens.length, 'token')}.`,
  );
}
