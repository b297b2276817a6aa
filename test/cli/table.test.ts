import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { renderAudit } from '../../cli/views/audit.ts';
import { table } from '../../cli/views/table.ts';
import type { AuditedToken } from '../../lib/tokens/migration/audit.ts';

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

test('gives a token of the audit two lines of 80 columns', () => {
  const id = 'ad8737ce-2255-5568-220b-a60aa5e9ba13';
  const token = (fields: Partial<AuditedToken>): AuditedToken => ({
    cluster: 'apps',
    accessorId: id,
    name: 'Bootstrap Token',
    class: 'hand-made',
    owner: null,
    createTime: '2025-01-01T00:00:00Z',
    expirationTime: null,
    retireTime: null,
    grants: ['management'],
    findings: ['never-expires', 'management'],
    ...fields,
  });
  const tokens = [
    token({}),
    token({
      name: 'The token that Jenkins deploys the shop with',
      grants: ['policy deploy', 'role ops'],
      findings: ['never-expires', 'policy-gone'],
    }),
    token({ name: 'apps/credential', class: 'ours', findings: [] }),
    token({
      name: 'apps/ci',
      class: 'ours',
      owner: 'platform',
      createTime: '2026-02-05T04:10:00Z',
      expirationTime: '2026-02-06T04:10:00Z',
      grants: ['policy deploy'],
      findings: [],
    }),
  ];
  const audit = { tokens, logins: [], unowned: [], warnings: [], failures: [] };
  expect(
    stripVTControlCharacters(renderAudit(audit, Date.parse('2026-02-05T12:00:00Z'), 80)).split('\n'),
  ).toEqual([
    'CLUSTER  ACCESSOR                              NAME',
    `apps     ${id}  Bootstrap Token`,
    '  hand-made  400d 12h old  never-expires management',
    `apps     ${id}  The token that Jenkins deploys...`,
    '  hand-made  400d 12h old  never-expires policy-gone  policy deploy, role ops',
    `apps     ${id}  apps/credential`,
    '  ours  400d 12h old  no expiry  management',
    `apps     ${id}  apps/ci`,
    '  ours  owner: platform  7h 50m old  expires in 16h 10m  policy deploy',
  ]);
});
