import { mkdirSync, writeFileSync } from 'node:fs';
import { build, transform, type BuildResult } from 'esbuild';
import { asCommonJs, bundle } from './bundle-options.ts';

const BIN = `#!/usr/bin/env node
import { createRequire } from 'node:module';
createRequire(import.meta.url)('./steward.cjs');
`;

/**
 * Split, so that a command loads only its own code. esbuild splits only ES modules, so each piece is then made
 * CommonJS, which takes a tenth off a short command's time.
 */
export async function buildCli(): Promise<BuildResult> {
  const built = await build({
    ...bundle,
    entryPoints: ['cli/steward.ts'],
    alias: { undici: './scripts/undici-proxy.cjs' },
    outdir: 'dist/cli',
    outExtension: { '.js': '.cjs' },
    format: 'esm',
    splitting: true,
    write: false,
  });
  mkdirSync('dist/cli', { recursive: true });
  for (const { path, text } of built.outputFiles)
    writeFileSync(path, (await transform(text, { ...asCommonJs, platform: 'node', minify: true })).code);
  writeFileSync('dist/cli/steward.js', BIN, { mode: 0o755 });
  return built;
}
