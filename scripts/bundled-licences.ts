import { groupBy } from '../lib/core/group-by.ts';
import type { Package } from './bundled-packages.ts';

const titleOf = ({ name, version, license }: Package): string => `${name} ${version} (${license})`;

/** The licence and notice of each package in the bundles, which those licences ask us to pass on. */
export function bundledLicences(packages: readonly Package[]): string {
  const byText = groupBy(packages, ({ notices }) => notices || 'These packages hold no licence file.');
  return [...byText]
    .map(([text, group]) => `${group.map(titleOf).join('\n')}\n\n${text}\n`)
    .join('\n---\n\n');
}
