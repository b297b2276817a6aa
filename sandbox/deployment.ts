import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../lib/core/package-root.ts';
import { EVENT_BUS_VARIABLE, functionName, MANIFEST_FILE } from '../lib/deployment/names.ts';
import { declaredTokens } from '../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../lib/manifest/loader/load.ts';
import { PLACEHOLDER } from '../lib/values/stored-token.ts';
import type { Aws, FunctionOptions, LambdaFunction } from './aws/stand-in.ts';
import { scratchFolder } from './processes/scratch-folder.ts';

type Overrides = Pick<FunctionOptions, 'timeoutSeconds' | 'environment'>;

/** Deploys one bundled handler beside its manifest, as the construct does. */
export function deployFunction(
  aws: Aws,
  source: string | object,
  name: string,
  overrides: Overrides = {},
): LambdaFunction {
  const { manifest, document } = loadManifest(source);
  const directory = scratchFolder(name).path;
  cpSync(packagePath('dist', 'functions', name), directory, { recursive: true });
  writeFileSync(join(directory, MANIFEST_FILE), JSON.stringify(document));
  const environment = { [EVENT_BUS_VARIABLE]: 'default', ...overrides.environment };
  return aws.deploy({
    name: functionName(manifest.name, name),
    directory,
    timeoutSeconds: 120,
    ...overrides,
    environment,
  });
}

/** Deploys `rotate-token`, gives it a secret for each token, and waits for the first rotations. */
export async function deployRotation(
  aws: Aws,
  source: string | object,
  overrides: Overrides = {},
): Promise<LambdaFunction> {
  const rotator = deployFunction(aws, source, 'rotate-token', overrides);
  for (const { secret, isCredential } of declaredTokens(loadManifest(source).manifest)) {
    if (!isCredential) aws.secrets.createSecret({ Name: secret, SecretString: PLACEHOLDER });
    aws.secrets.rotateSecret({ SecretId: secret, RotationLambdaARN: rotator.arn });
  }
  await aws.secrets.idle();
  return rotator;
}
