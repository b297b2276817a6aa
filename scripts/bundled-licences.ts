import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import * as z from 'zod';
import { groupBy } from '../lib/core/group-by.ts';

const packageJson = z.object({ name: z.string(), version: z.string(), license: z.string() });

function readPackage(folder: string): { title: string; text: string } {
  const read = (file: string): string => readFileSync(join(folder, file), 'utf8').trim();
  const { name, version, license } = packageJson.parse(JSON.parse(read('package.json')));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return {
    title: `${name} ${version} (${license})`,
    text: files.map(read).join('\n\n') || 'These packages hold no licence file.',
  };
}

/** The licence and notice of each package in the bundles, which those licences ask us to pass on. */
export function bundledLicences(bundles: readonly Metafile[]): string {
  const inputs = bundles.flatMap(({ inputs: files }) => Object.keys(files));
  const folders = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const byText = groupBy([...folders].toSorted().map(readPackage), ({ text }) => text);
  return [...byText]
    .map(([text, packages]) => `${packages.map(({ title }) => title).join('\n')}\n\n${text}\n`)
    .join('\n---\n\n');
}
