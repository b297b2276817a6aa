import { diffManifests } from '../../lib/diff/manifests.ts';
import { aclWarnings } from '../../lib/manifest/acl.ts';
import type { Cluster } from '../../lib/manifest/cluster.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { misspeltNamespaceWarnings } from '../../lib/manifest/policy-namespaces.ts';
import { reportOfChanges } from '../../lib/reconcile/result.ts';
import { renderMarkdown } from '../views/markdown.ts';
import { renderDiff } from '../views/plan.ts';
import { present, type Globals } from '../views/terminal.ts';

interface DiffOptions {
  readonly format: 'text' | 'markdown';
  readonly prune?: boolean;
  readonly detailedExitcode?: boolean;
}

const warningsOf = (cluster: Cluster): string[] => [
  ...aclWarnings(cluster),
  ...misspeltNamespaceWarnings(cluster),
];

export function diff(
  globals: Globals,
  baseFile: string,
  { format, prune = false, detailedExitcode }: DiffOptions,
): void {
  // The manifests are in different checkouts, so absolute paths would show as changes.
  const { manifest, warnings: loadWarnings } = loadManifest(globals.file, process.env, {
    relativePaths: true,
  });
  // A change that mends a broken policy must be reviewable too.
  const base = loadManifest(baseFile, process.env, { checksPolicies: false, relativePaths: true }).manifest;
  const { changes, tokens, warnings } = diffManifests(base, manifest, prune);
  const known = new Set(base.clusters.flatMap(warningsOf));
  const introduced = manifest.clusters.flatMap(warningsOf).filter((warning) => !known.has(warning));

  if (detailedExitcode && changes.length + tokens.length > 0) process.exitCode = 2;
  const report = reportOfChanges([...changes, ...tokens]);
  const result = {
    changes,
    tokens,
    warnings: [...loadWarnings, ...introduced, ...warnings],
    failures: report.failures,
  };
  present(globals, result, format === 'markdown' ? renderMarkdown : () => renderDiff(report.changes));
}
