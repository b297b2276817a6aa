// Installs the package outside the checkout, as a user would, and uses each thing that it ships.
// With --git, it is packed from the last commit by a git URL, as the README says, and not from the working tree.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { Version } from '@cyclonedx/cyclonedx-library/Spec';
import { JsonStrictValidator } from '@cyclonedx/cyclonedx-library/Validation';
import * as z from 'zod';
import { awsEnvironment } from '../sandbox/processes/environment.ts';
import { scratchFolder } from '../sandbox/processes/scratch-folder.ts';
import { readPackage } from './bundled-packages.ts';

const MAX_TARBALL_BYTES = 5 * 2 ** 20;
/** They are about the source, and link to it. */
const CONTRIBUTORS_PAGES = /^(CONTRIBUTING\.md$|docs\/contributing\/)/;
const QUIETLY = ['--prefer-offline', '--no-audit', '--no-fund'];

// A spec in HCL, because its parser is the one dependency that the bundles load from outside.
const SPEC = 'name = "cache"\nplugin_id = "mkdir"\n';
const APP = `
const manifest: StewardManifest = {
  name: 'prod',
  clusters: {
    apps: {
      type: 'nomad',
      address: 'https://nomad.internal:4646',
      credential: { secret: 'prod/apps/credential' },
      policies: { deploy: { rules: 'node { policy = "read" }' } },
      tokens: { ci: { policies: ['deploy'] } },
      volumes: { cache: { from: 'cache.hcl' } },
    },
  },
};
// @ts-expect-error The types know each key.
const misspelt: StewardManifest = { name: 'prod', clusters: { apps: { type: 'nomad', tokns: {} } } };
const props: StewardProps = { manifest };
const app = new App({ outdir: OUTDIR });
new Steward(new Stack(app, 'Stack'), 'Steward', props).token('apps/ci').secretArn.length;
app.synth();
`;
const IMPORTS = `import { App, Stack } from 'aws-cdk-lib';
import { Steward, type StewardManifest, type StewardProps } from 'nomad-steward';`;

const { values: options } = parseArgs({ options: { git: { type: 'boolean' } } });
const project = scratchFolder('package').path;
const installed = (...path: string[]): string => join(project, 'node_modules', ...path);
const env = { ...process.env, ...awsEnvironment('http://127.0.0.1:1', 'us-east-1') };

async function run(command: string, args: string[], cwd = project): Promise<string> {
  return (await promisify(execFile)(command, args, { cwd, env })).stdout;
}

async function step(title: string, work: () => Promise<void>): Promise<void> {
  const start = performance.now();
  await work();
  console.log(`ok  ${title} (${((performance.now() - start) / 1000).toFixed(1)} s)`);
}

/** `npm install --global` of a git URL fails, since npm then leaves out what the build needs. `npm pack` does not. */
async function pack(): Promise<string> {
  const commit = async (): Promise<string> => (await run('git', ['rev-parse', 'HEAD'], '.')).trim();
  const source = options.git ? `git+${pathToFileURL('.').href}#${await commit()}` : resolve('.');
  await run('npm', ['pack', source]);
  const [name = ''] = readdirSync(project);
  const { size } = statSync(join(project, name));
  console.log(`    ${name} is ${(size / 2 ** 20).toFixed(2)} MiB`);
  assert.ok(size <= MAX_TARBALL_BYTES, 'The tarball has grown past its budget.');
  return `./${name}`;
}

const tarball = await pack();

await step('it installs globally, and its command reads an example', async () => {
  const prefix = scratchFolder('global').path;
  await run('npm', ['install', '--global', '--prefix', prefix, ...QUIETLY, tarball]);
  const example = join(prefix, 'lib/node_modules/nomad-steward/examples/full/steward.yaml');
  await run(join(prefix, 'bin/steward'), ['--file', example, 'validate']);
});

await step('it installs in a project, with neither the CDK nor esbuild', async () => {
  writeFileSync(join(project, 'package.json'), '{}');
  await run('npm', ['install', ...QUIETLY, tarball]);
  const packages = readdirSync(installed()).filter((name) => !name.startsWith('.'));
  assert.deepEqual(packages, ['js-hcl-parser', 'nomad-steward', 'zod']);
  for (const file of ['LICENSE', 'CHANGELOG.md', 'dist/steward.schema.json'])
    assert.ok(existsSync(installed('nomad-steward', file)), `${file} is missing.`);
});

await step('it holds each file that its pages link to', async () => {
  const root = installed('nomad-steward');
  const pages = readdirSync(root, { recursive: true, encoding: 'utf8' }).filter(
    (file) => file.endsWith('.md') && !CONTRIBUTORS_PAGES.test(file),
  );
  const deadLinks = pages.flatMap((page) =>
    [...readFileSync(join(root, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)]
      .filter(([, target = '']) => !existsSync(join(root, dirname(page), target)))
      .map(([, target]) => `${page}: ${target}`),
  );
  assert.deepEqual(deadLinks, []);
});

await step('its list of bundled packages is valid CycloneDX, and agrees with the licence file', async () => {
  const read = (file: string): string => readFileSync(installed('nomad-steward/dist', file), 'utf8');
  const list = read('sbom.cdx.json');
  assert.equal(await new JsonStrictValidator(Version.v1dot6).validate(list), null);
  const schema = z.object({ components: z.array(z.object({ name: z.string(), version: z.string() })) });
  const listed = schema.parse(JSON.parse(list)).components.map(({ name, version }) => `${name} ${version}`);
  const licensed = read('BUNDLED-LICENCES.txt').match(/^\S+ \d+\.\d+\.\S+(?= \(.+\)$)/gm);
  assert.deepEqual(listed.toSorted(), licensed?.toSorted());
  // One that only the functions bundle, one that only the CLI does, and one that comes with another package.
  for (const name of ['@middy/core', 'commander', '@smithy/core'])
    assert.ok(
      listed.includes(`${name} ${readPackage(`node_modules/${name}`).version}`),
      `${name} is not listed.`,
    );
});

async function useFromApps(): Promise<void> {
  const synth = (): Promise<string> =>
    run(installed('.bin/steward'), [
      '--file',
      installed('nomad-steward/examples/full/steward.yaml'),
      'synth',
    ]);
  await step('steward synth says what to install', async () => {
    await assert.rejects(synth, /npm install "aws-cdk-lib@\S+" "constructs@/);
  });
  await step('its types check, in a CommonJS app and an ES module', async () => {
    // The checkout's copies stand in for the user's own, which saves unpacking 200 MB.
    mkdirSync(installed('@types'));
    for (const peer of ['aws-cdk-lib', 'constructs', '@types/node'])
      symlinkSync(resolve('node_modules', peer), installed(peer));
    writeFileSync(join(project, 'cache.hcl'), SPEC);
    for (const kind of ['c', 'm'])
      writeFileSync(join(project, `app.${kind}ts`), IMPORTS + APP.replace('OUTDIR', `'${kind}js.out'`));
    const flags = ['--module', 'node16', '--strict', '--skipLibCheck', '--types', 'node'];
    await run(resolve('node_modules/.bin/tsc'), [...flags, 'app.cts', 'app.mts']);
  });
  await step("steward synth writes the module, with the project's own CDK", async () => {
    await synth();
    for (const file of ['main.tf', 'template.json', 'assets'])
      assert.ok(existsSync(join(project, 'steward.out', file)), `${file} is missing.`);
  });
  for (const kind of ['cjs', 'mjs']) {
    await step(`app.${kind} synthesizes its four functions`, async () => {
      await run(process.execPath, [`app.${kind}`]);
      const template = readFileSync(join(project, `${kind}.out/Stack.template.json`), 'utf8');
      assert.equal(template.match(/"FunctionName": "steward-prod-/g)?.length, 4);
    });
  }
}

// The demo spends most of its time waiting.
await Promise.all([
  step('steward demo runs', async () => {
    assert.match(await run(installed('.bin/steward'), ['demo']), /Events published: .*Token Rotated/);
  }),
  useFromApps(),
]);
