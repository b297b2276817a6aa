import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { table } from '../../cli/views/terminal.ts';

test('aligns more rows than a call can take arguments, as in the audit of a large cluster', () => {
  const rows = Array.from({ length: 200_000 }, (_, index) => [String(index), 'x']);
  const lines = stripVTControlCharacters(table(['ID', 'NAME'], rows)).split('\n');
  expect([lines[0], lines[1], lines.at(-1)]).toEqual(['ID      NAME', '0       x', '199999  x']);
});
