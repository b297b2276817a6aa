import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';
import * as z from 'zod';

const packageJson = z.object({ name: z.string(), version: z.string(), license: z.string() });

export interface Package extends z.output<typeof packageJson> {
  /** The text of its licence and notice files, if it has any. */
  readonly notices: string;
}

export function readPackage(folder: string): Package {
  const read = (file: string): string => readFileSync(join(folder, file), 'utf8').trim();
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return { ...packageJson.parse(JSON.parse(read('package.json'))), notices: files.map(read).join('\n\n') };
}

/** Each version of each package that esbuild read for these bundles, once. */
export function bundledPackages(bundles: readonly Metafile[]): Package[] {
  const inputs = bundles.flatMap(({ inputs: files }) => Object.keys(files));
  const folders = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const packages = [...folders].toSorted().map(readPackage);
  return [...new Map(packages.map((one) => [`${one.name}@${one.version}`, one])).values()];
}
