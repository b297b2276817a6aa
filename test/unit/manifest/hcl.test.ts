import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { parseHcl } from '../../../lib/manifest/loader/hcl.ts';

const parse = (text: string) => parseHcl('spec.hcl', text).data;

test('reading HCL changes no global of the process', () => {
  // In a new process, so that the parser is certain to be loaded between the two looks.
  const script = `
    import assert from 'node:assert';
    import { parseHcl } from './lib/manifest/loader/hcl.ts';
    const builtIns = [Error, Object, Array, String, Function, Promise];
    const owners = [globalThis, process, Math, JSON, ...builtIns, ...builtIns.map((one) => one.prototype)];
    const look = () => owners.map((owner) => Object.getOwnPropertyDescriptors(owner));
    look(); // Node defines some globals when they are first looked at.
    const before = look();
    const { data } = parseHcl('spec.hcl', 'name = "data"');
    assert.deepStrictEqual(look(), before);
    console.log(data.name);`;
  const args = ['--import', 'tsx', '--input-type=module', '--eval', script];
  expect(execFileSync(process.execPath, args, { encoding: 'utf8' })).toBe('data\n');
});

test.each([
  ['heredocs', 'a = <<X\n'.repeat(100_000)],
  ['a heredoc of blank lines', `a = <<X${'\n'.repeat(800_000)}`],
  ['comments', '/* '.repeat(270_000)],
  ['interpolations', `a = "${'${ {}'.repeat(160_000)}`],
  ['a string', `a = "${'\\"'.repeat(400_000)}`],
])('800 KB of %s, never closed, is refused', (_, text) => {
  expect(() => parse(text)).toThrow(/^spec\.hcl.*not valid HCL/);
});

test.each([
  ['blocks', (depth) => 'a {\nb = "c"\n'.repeat(depth) + '}'.repeat(depth)],
  ['lists', (depth) => `a = ${'['.repeat(depth)}${']'.repeat(depth)}`],
  ['labels', (depth) => `${'a '.repeat(depth)}{}`],
])('%s nest up to 64 levels', (_, nested) => {
  expect(parse(nested(64))).toHaveProperty('a');
  expect(() => parse(nested(65))).toThrow('nests deeper than the limit of 64 levels');
});

test('a number stays as it was typed, and a heredoc ends only at a line that is its tag', () => {
  expect(parse('text = <<END\nENDLESS\nsize = 1\nEND\nmode = 0750\n')).toEqual({
    text: 'ENDLESS\nsize = 1\n',
    mode: '0750',
  });
});
