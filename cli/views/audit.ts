import { stringify } from 'csv-stringify/sync';
import type { Audit } from '../../lib/tokens/migration/audit.ts';
import { table } from './table.ts';
import { count, paint, printable } from './terminal.ts';
import { age, roughly } from './times.ts';

/** One long cell would pad every other line. CSV and JSON have them whole. */
const WIDEST_CELL = 48;

export const clipped = (text: string): string =>
  printable(text.length > WIDEST_CELL ? `${text.slice(0, WIDEST_CELL - 3)}...` : text).replaceAll(
    '\t',
    ' ',
  ) || '-';

export function renderAudit({ tokens, logins, unowned }: Audit, now: number): string {
  if (tokens.length === 0) return '';
  const rows = tokens.map((token) => [
    token.cluster,
    token.accessorId,
    clipped(token.name),
    token.class,
    clipped(token.owner ?? ''),
    // Consul does not date a legacy token.
    Date.parse(token.createTime) > 0 ? age(token.createTime, now) : '-',
    token.expirationTime ? `in ${roughly(Math.max(0, Date.parse(token.expirationTime) - now))}` : 'never',
    token.findings.length > 0 ? paint('yellow', token.findings.join(' ')) : '-',
    token.retireTime
      ? `retired ${age(token.retireTime, now)} ago`
      : printable(token.grants.join(', ')) || '-',
  ]);
  return [
    table(['CLUSTER', 'ACCESSOR', 'NAME', 'CLASS', 'OWNER', 'AGE', 'EXPIRES', 'FINDINGS', 'GRANTS'], rows),
    ...logins.map(
      (one) => `${one.cluster}: ${count(one.count, 'token')} from logins to ${printable(one.method)}`,
    ),
    ...(unowned.length > 0
      ? [
          '\nOwned by no manifest:',
          table(
            ['CLUSTER', 'KIND', 'NAME'],
            unowned.map(({ cluster, kind, name }) => [cluster, kind, printable(name)]),
          ),
        ]
      : []),
  ].join('\n');
}

/** A method's logins are one row, with their number under `count`. So is an object that no manifest owns, with no count. */
export function renderAuditCsv({ tokens, logins, unowned }: Audit): string {
  const rows = [
    ...tokens.map((token) => ({
      ...token,
      grants: token.grants.join('; '),
      findings: token.findings.join('; '),
      count: 1,
    })),
    ...logins.map(({ method, ...login }) => ({ ...login, name: method, class: 'login' })),
    ...unowned.map(({ kind, ...object }) => ({ ...object, class: `unowned ${kind}` })),
  ];
  const columns = [
    'cluster',
    'accessorId',
    'name',
    'class',
    'owner',
    'createTime',
    'expirationTime',
    'retireTime',
    'findings',
    'grants',
    'count',
  ];
  // Whoever names a token must not get to run a formula in the auditor's spreadsheet, even one that splits cells at `;`.
  const cast = { string: (cell: string): string => printable(cell.trim()) };
  return stringify(rows, {
    columns,
    header: true,
    cast,
    escape_formulas: true,
    quoted_match: /[;\t]/,
    eof: false,
  });
}

export function summariseAudit({ tokens }: Audit): string {
  const flagged = tokens.filter(({ findings }) => findings.length > 0).length;
  return [
    `${count(tokens.length, 'token')}, ${flagged} with findings.`,
    'Neither Nomad nor Consul records when a token was last used.',
    '`steward retire` is the way to find out.',
  ].join('\n');
}
