import { cpSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { folderWith } from '../support/steward.ts';
import { TODAY, type Version } from './releases.ts';

/** A version's package, beside these files and today's CDK, as in a user's app. */
export function install({ root }: Version, files = {}): string {
  const folder = folderWith(files);
  for (const path of ['package.json', 'dist'])
    cpSync(join(root, path), join(folder, path), { recursive: true });
  symlinkSync(join(TODAY.root, 'node_modules'), join(folder, 'node_modules'));
  return folder;
}

export const load = (version: Version) => createRequire(join(install(version), 'app.cjs'))('nomad-steward');
