import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { build, type BuildOptions } from 'esbuild';
import * as functions from '../lib/deployment/functions.ts';
import { bundledLicences } from './bundled-licences.ts';
import { bundledPackages } from './bundled-packages.ts';
import { editorSchema } from './editor-schema.ts';
import { sbom } from './sbom.ts';

/** The user's own copies are loaded, and only by the construct and `steward synth`. */
const PEERS = ['aws-cdk-lib', 'constructs'];

const bundle: BuildOptions = {
  bundle: true,
  minify: true,
  platform: 'node',
  target: 'node20.19',
  // The AWS SDK's ES modules shake down to two thirds of the size.
  mainFields: ['module', 'main'],
  logLevel: 'warning',
  metafile: true,
};
const commonJs: BuildOptions = { ...bundle, format: 'cjs', define: { 'import.meta.url': '__filename' } };

rmSync('dist', { recursive: true, force: true });

const bundles = await Promise.all([
  // CommonJS loads faster, and the SDK is bundled because the runtime's own version drifts.
  build({
    ...commonJs,
    entryPoints: Object.values(functions).map(({ name }) => ({
      in: `functions/${name}.ts`,
      out: `${name}/index`,
    })),
    outdir: 'dist/functions',
    outExtension: { '.js': '.cjs' },
  }),
  // The CDK's wrapper for a custom resource loads it by this name.
  build({ ...commonJs, entryPoints: ['functions/find-secret.ts'], outfile: 'dist/find-secret/index.js' }),
  build({ ...commonJs, entryPoints: ['sandbox/aws/lambda-runtime.ts'], outfile: 'dist/lambda-runtime.cjs' }),
  // One file for both kinds of app: Node finds a CommonJS file's named exports for `import`.
  build({
    ...commonJs,
    entryPoints: ['infra/index.ts'],
    outfile: 'dist/construct.cjs',
    external: PEERS,
    // Construct trees and stack traces show class names.
    keepNames: true,
    // Above an uncaught error, such as a fault in the manifest, Node prints the whole line that threw it.
    lineLimit: 100,
  }),
  // Split, so that a command loads only its own code. esbuild splits only ES modules.
  build({
    ...bundle,
    entryPoints: ['cli/steward.ts'],
    outdir: 'dist/cli',
    format: 'esm',
    splitting: true,
    external: PEERS,
    // The CommonJS packages in it load Node's own modules with `require`.
    banner: {
      js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);",
    },
  }),
]);
cpSync('infra/terraform', 'dist/terraform', { recursive: true });
writeFileSync('dist/steward.schema.json', JSON.stringify(editorSchema()));

const packages = bundledPackages(bundles.flatMap(({ metafile }) => metafile ?? []));
writeFileSync('dist/BUNDLED-LICENCES.txt', bundledLicences(packages));
writeFileSync('dist/sbom.cdx.json', JSON.stringify(sbom(packages), null, 2));
