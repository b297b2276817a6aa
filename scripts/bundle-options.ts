import type { BuildOptions, Plugin } from 'esbuild';

export const bundle: BuildOptions = {
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node20.19',
  // The AWS SDK's ES modules shake down to two thirds of the size.
  mainFields: ['module', 'main'],
  alias: { undici: './scripts/undici-pool.cjs' },
  logLevel: 'warning',
  metafile: true,
};

/** CommonJS bundles cannot be split, and Node parses all of a file whether or not it is used. */
const ssmBeside: Plugin = {
  name: 'ssm-beside',
  setup: (esbuild) =>
    esbuild.onResolve({ filter: /^\.\/ssm-sdk\.ts$/ }, () => ({ path: './ssm.cjs', external: true })),
};

export const asCommonJs = {
  format: 'cjs',
  // An `import()` would start Node's loader of ES modules.
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__filename' },
} as const;

export const commonJs: BuildOptions = { ...bundle, ...asCommonJs, plugins: [ssmBeside] };
