import { observeManifest } from '../../../lib/diff/objects.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { declarationsOf } from '../../../lib/sync/declared.ts';

const manifestOf = (keys: object) =>
  loadManifest({ name: 'prod', clusters: { apps: { type: 'nomad', ...keys }, west: { type: 'nomad' } } })
    .manifest;

/** A cluster that `before` was applied to, and of which `after` is asked. */
export function observed(before: object, after: object): any {
  const manifest = manifestOf(after);
  return observeManifest(manifestOf(before).clusters[0], declarationsOf(manifest, manifest.clusters[0]));
}

export const title = ({ change }) => `${change.action} ${change.kind} ${change.name}`;
