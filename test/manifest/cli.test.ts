import { describe, expect, test } from 'vitest';
import { cliIn } from '../support/steward.ts';

test.each([
  ['broken.yaml', /^Error: broken\.yaml:1:\d+: not valid YAML/],
  ['circle.yaml', /^Error: circle\.yaml:1: extends leads back to circle\.yaml\./],
  ['steward.hcl', /^Error: steward\.hcl:1: The manifest must be keys and values, in YAML or JSON/],
  ['missing.yaml', /^Error: Cannot read missing\.yaml: it does not exist/],
  ['teams', /^Error: Cannot read teams: it is a folder\. Give a file in it/],
  ['/dev/stdin', /^Error: Cannot read \/dev\/stdin: it is a pipe or a device\. Save its text/],
])('the CLI names %s as it was given, and says what is wrong with it', async (file, message) => {
  const steward = cliIn({
    'broken.yaml': 'a: [',
    'circle.yaml': 'extends: circle.yaml',
    'steward.hcl': 'name = "prod"',
    'teams/a.yaml': '',
  });
  expect(await steward('-f', file, 'validate')).toMatchObject({ stderr: expect.stringMatching(message) });
});

describe('with a heap of 128 MB, the CLI refuses', () => {
  const bomb = Array.from(
    { length: 30 },
    (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level}, `.repeat(9)}]`,
  );
  const wide = Array.from({ length: 5000 }, (_, index) => `      t${index}: { policies: *many }`);

  test.each([
    ['an oversized manifest', `# ${'x'.repeat(3 * 2 ** 20)}`, /larger than the limit of 2 MiB/],
    ['an alias bomb', ['l0: &l0 x', ...bomb].join('\n'), /aliases cannot be expanded/],
    [
      'a wide alias bomb',
      [
        `name: a\nclusters:\n  c:\n    type: nomad\n    tokens:\n      t: { policies: &many [${'p,'.repeat(5000)}] }`,
        ...wide,
      ].join('\n'),
      /expand past the limit/,
    ],
    ['an alias that holds itself', 'name: a\nclusters: &self { c: *self }', /clusters.c/],
    ['deep brackets', '['.repeat(1_000_000), /nests deeper than the limit of 64/],
    ['deep lists', '- '.repeat(500_000), /nests deeper than the limit of 64/],
    ['a million values', `name: [${'a,'.repeat(1_000_000)}]`, /limit of/],
  ])('%s', async (_, content, message) => {
    const steward = cliIn({ 'steward.yaml': content }, { NODE_OPTIONS: '--max-old-space-size=128' });
    expect(await steward('validate')).toEqual({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});
