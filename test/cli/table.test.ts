import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { table } from '../../cli/views/table.ts';

test('aligns more rows than a call can take arguments, as in the audit of a large cluster', () => {
  const rows = Array.from({ length: 200_000 }, (_, index) => [String(index), 'x']);
  const lines = stripVTControlCharacters(table(['ID', 'NAME'], rows)).split('\n');
  expect([lines[0], lines[1], lines.at(-1)]).toEqual(['ID      NAME', '0       x', '199999  x']);
});

test('puts what a narrow terminal has no room for under its row, and breaks no word', () => {
  const header = ['NAME', 'GRANTS', 'AGE', 'FINDINGS'];
  const rows = [
    ['bootstrap', 'policy one, policy two, policy three', '3d', 'never-expires'],
    ['ci', 'policy deploy', '1h', '-'],
  ];
  expect(stripVTControlCharacters(table(header, rows, 28)).split('\n')).toEqual([
    'NAME       AGE',
    'bootstrap  3d',
    '  grants: policy one, policy',
    '  two, policy three',
    '  findings: never-expires',
    'ci         1h',
    '  grants: policy deploy',
  ]);
});

test('gives up an empty column before one that says something', () => {
  const render = (room: number) =>
    stripVTControlCharacters(table(['NAME', 'OWNER', 'AGE'], [['ci', '-', '1h']], room));
  expect(render(15)).toBe('NAME  AGE\nci    1h');
  expect(render(16)).toBe('NAME  OWNER  AGE\nci    -      1h');
});
