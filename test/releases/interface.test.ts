import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { EventBus } from 'aws-cdk-lib/aws-events';
import { Key } from 'aws-cdk-lib/aws-kms';
import { App, Stack } from 'aws-cdk-lib/core';
import { describe, expect, test } from 'vitest';
import { ERROR_CODES } from '../../lib/core/error-codes.ts';
import { folderWith } from '../support/steward.ts';
import {
  commandsOf,
  entryPointsOf,
  errorCodesOf,
  expectKept,
  exportedNames,
  manifestKeys,
  read,
  resourcesOf,
  usageOf,
} from './contract.ts';
import { install, load } from './packages.ts';
import { LATEST as release, TODAY, type Version } from './releases.ts';

/** Each flag that is gone, and what the changelog must tell its users to write. */
const UPGRADE_STEPS = { 'init --force': '`init --overwrite`' };

const propsThatAddResources = (stack: Stack) => ({
  addresses: { apps: 'https://nomad.example.com:4646' },
  vpc: new Vpc(stack, 'Vpc'),
  vpcEndpoints: true,
  encryptionKey: new Key(stack, 'Key'),
  eventBus: new EventBus(stack, 'Bus'),
  autoScalingGroupNames: ['clients'],
  ec2StateChanges: true,
});

function synthesize(version: Version, manifest: string, propsFor: (stack: Stack) => object) {
  const app = new App({ outdir: folderWith({}), builtinCloudFormationValidation: false });
  const stack = new Stack(app, 'Stack');
  const { Steward } = load(version);
  new Steward(stack, 'Steward', { manifest, ...propsFor(stack) });
  return app.synth({ skipValidation: true }).getStackByName('Stack').template;
}

describe(`a program that follows the docs of release ${release.name}`, () => {
  test.each([
    ['minimal', () => ({})],
    ['full', propsThatAddResources],
  ])('keeps each resource of the %s example that holds data or has a fixed name', (example, propsFor) => {
    const manifest = join(release.root, 'examples', example, 'steward.yaml');
    const resourcesIn = (version: Version) => resourcesOf(synthesize(version, manifest, propsFor));
    expectKept(resourcesIn(release), resourcesIn(TODAY), 'AWS::SecretsManager::Secret');
  });

  test("finds the package's entry points and exports", () => {
    expectKept(entryPointsOf(release), entryPointsOf(TODAY), './steward.schema.json');
    expectKept(Object.keys(load(release)), Object.keys(load(TODAY)), 'Steward');
  });

  test("still compiles: the exported types, the construct's props and its members", () => {
    const today = join(TODAY.root, 'infra/index.ts');
    const folder = install(release, {
      'tsconfig.json': { extends: join(TODAY.root, 'tsconfig.json'), include: ['app.ts'] },
      'app.ts': `
        import type * as Released from './dist/types/infra/index.js';
        import type * as Today from '${today}';
        export type { ${exportedNames(release).join(', ')} } from '${today}';

        export type EveryProp = Pick<Today.StewardProps, keyof Released.StewardProps>;
        export const props = (written: Released.StewardProps): Today.StewardProps => written;
        export const members = (made: Today.Steward): Pick<Released.Steward, keyof Released.Steward> => made;`,
    });
    const tsc = join(TODAY.root, 'node_modules/.bin/tsc');
    const { status, stdout } = spawnSync(tsc, ['--project', folder], { encoding: 'utf8' });
    expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  });

  test('finds every command and flag', async () => {
    const commands = await commandsOf(release);
    const usageIn = async (version: Version) =>
      (await Promise.all(commands.map((command) => usageOf(version, command)))).flat();
    const explained = Object.entries(UPGRADE_STEPS).flatMap(([flag, step]) =>
      read(TODAY, 'CHANGELOG.md').includes(step) ? flag : [],
    );
    expectKept(await usageIn(release), [...(await usageIn(TODAY)), ...explained], 'apply --only volumes');
  });

  test('finds every documented error code', () => {
    expectKept(errorCodesOf(release), Object.keys(ERROR_CODES), 'path-missing');
  });

  test('finds every key of the manifest', () => {
    expectKept(manifestKeys(release), manifestKeys(TODAY), '.clusters.*(nomad).tokens.*.type = client');
  });
});
