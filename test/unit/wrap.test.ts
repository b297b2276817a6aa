import { expect, test } from 'vitest';
import { renderChange } from '../../cli/views/plan.ts';
import { wrap, wrapProse } from '../../cli/views/wrap.ts';

test('breaks between words, and never inside a command', () => {
  expect(wrap('Why:  It is gone. Run `steward apply --create`, and wait.', 24, 6)).toEqual([
    'Why:  It is gone. Run',
    '      `steward apply --create`,',
    '      and wait.',
  ]);
});

test('keeps a long word beside its label, and gives colours no width', () => {
  expect(wrap('Why:  arn:aws:secretsmanager is gone', 14, 6)).toEqual([
    'Why:  arn:aws:secretsmanager',
    '      is gone',
  ]);
  expect(wrap('\x1b[31mError:\x1b[39m no way', 13)).toHaveLength(1);
});

test("leaves a message's commands on their lines", () => {
  expect(wrapProse('Register each directory:\n  nomad volume register -type host', 16).split('\n')).toEqual([
    'Register each',
    '  directory:',
    '  nomad volume register -type host',
  ]);
});

test("a plan's notes and gains fit the terminal", () => {
  const sentence = 'some words '.repeat(20).trim();
  const fields = [{ field: 'rules', after: 'x', gains: [sentence] }];
  const change = { cluster: 'apps', kind: 'policy', name: 'a', action: 'create' as const, fields };
  const text = renderChange({ ...change, waiting: sentence }, 40);
  expect(text.split('\n').filter((line) => line.length > 40)).toEqual([]);
  expect(text.match(/words/g)).toHaveLength(40);
});
