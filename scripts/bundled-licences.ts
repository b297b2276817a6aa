import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import * as z from 'zod';

const packageJson = z.object({ name: z.string(), version: z.string(), license: z.string() });

/** The licence and notice of each package in the bundles, which those licences ask us to pass on. */
export function bundledLicences(bundles: readonly Metafile[]): string {
  const inputs = bundles.flatMap(({ inputs: files }) => Object.keys(files));
  const folders = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const packagesByText = new Map<string, string[]>();
  for (const folder of [...folders].toSorted()) {
    const read = (file: string): string => readFileSync(join(folder, file), 'utf8').trim();
    const { name, version, license } = packageJson.parse(JSON.parse(read('package.json')));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const text = files.map(read).join('\n\n') || 'These packages hold no licence file.';
    packagesByText.set(text, [...(packagesByText.get(text) ?? []), `${name} ${version} (${license})`]);
  }
  return [...packagesByText].map(([text, names]) => `${names.join('\n')}\n\n${text}\n`).join('\n---\n\n');
}
