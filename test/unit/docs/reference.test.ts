import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ERROR_CODES } from '../../../lib/core/error-codes.ts';
import { packagePath } from '../../../lib/core/package-root.ts';
import { completeFromEnvironment } from '../../../lib/manifest/environment.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { manifestSchema } from '../../../lib/manifest/schema.ts';
import { TASKS } from '../../../scripts/reference/operator-tasks.ts';
import { PAGES, render } from '../../../scripts/reference/pages.ts';
import { keysOf, shapesIn, strictSchema } from '../../../scripts/reference/shapes.ts';
import { CLUSTER_VARIABLES, OTHER_VARIABLES } from '../../../scripts/reference/variables.ts';

const read = (path: string) => readFileSync(packagePath(path), 'utf8');
const sourcesIn = (...folders: string[]) =>
  folders
    .flatMap((folder) =>
      readdirSync(packagePath(folder), { recursive: true, encoding: 'utf8' }).map((file) =>
        join(folder, file),
      ),
    )
    .filter((path) => path.endsWith('.ts') && path !== 'lib/core/error-codes.ts')
    .map(read);
const captured = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, first]) => first);

test.for(PAGES)('$path is current', async (page) => {
  expect(read(page.path) === (await render(page)), 'Run `npm run docs`.').toBe(true);
});

test('every key of the manifest has a description', () => {
  const keys = [...shapesIn(strictSchema(manifestSchema)).values()].flatMap(({ node, places }) =>
    keysOf(node).map(([key, { description }]) => ({ path: [...places[0].keys, key].join('.'), description })),
  );
  expect(keys.map(({ path }) => path)).toContain('clusters.tokens.deliver.nomadVariable.item');
  expect(keys.filter(({ description }) => !description).map(({ path }) => path)).toEqual([]);
});

test('every error code is used', () => {
  const source = sourcesIn('cli', 'events', 'functions', 'infra', 'lib', 'sandbox').join('\n');
  expect(Object.keys(ERROR_CODES).filter((code) => !source.includes(`'${code}'`))).toEqual([]);
});

test('every environment variable that the CLI reads is listed', () => {
  const names = new Set(
    captured(sourcesIn('cli', 'sandbox/processes').join('\n'), /\benv\.([A-Z_]+)\b(?! \?\?=)/g),
  );
  const watched = new Proxy({}, { get: (_, name: string) => void names.add(name.toUpperCase()) });
  const clusters = { apps: { type: 'nomad' }, mesh: { type: 'consul' } };
  completeFromEnvironment(loadManifest({ name: 'prod', clusters }).manifest, watched);

  const listed = [...CLUSTER_VARIABLES, ...OTHER_VARIABLES].flatMap(([variables]) => variables);
  expect([...names]).toEqual(expect.arrayContaining(['NO_COLOR', 'CONSUL_CAPATH']));
  expect([...names].filter((name) => !listed.includes(name))).toEqual([]);
});

/** IAM's names for the SDK's clients and commands, where those differ. */
const IN_IAM = {
  'auto-scaling': 'autoscaling',
  eventbridge: 'events',
  'secrets-manager': 'secretsmanager',
  DeleteObject: 'DeleteObjectVersion',
  GetPublicAccessBlock: 'GetBucketPublicAccessBlock',
  Invoke: 'InvokeFunction',
  ListMultipartUploads: 'ListBucketMultipartUploads',
  ListObjectVersions: 'ListBucketVersions',
  Upload: 'PutObject',
};
/** What only the deployed functions call, and what needs no permission. */
const NOT_FOR_OPERATORS = /^(autoscaling:|sqs:|sts:GetCallerIdentity)/;

test("every call that Steward can make to AWS is in an operator's policy, or is only a function's", () => {
  const actions = sourcesIn('cli', 'lib').flatMap((source) => {
    const [client] = captured(source, /from '@aws-sdk\/client-([\w-]+)'/g);
    const calls = client ? captured(source, /new (?:sdk\.)?(\w+(?=Command\()|Upload(?=\())/g) : [];
    return calls.map((call) => `${IN_IAM[client] ?? client}:${IN_IAM[call] ?? call}`);
  });
  const granted = Object.values(TASKS).flatMap(({ statements }) =>
    statements.flatMap(({ Action }) => Action),
  );
  expect(new Set(actions.filter((action) => !NOT_FOR_OPERATORS.test(action)))).toEqual(
    // The other services call KMS on the operator's behalf.
    new Set(granted.filter((action) => !action.startsWith('kms:'))),
  );
});
