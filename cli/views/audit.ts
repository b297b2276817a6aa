import { stringify } from 'csv-stringify/sync';
import type { Audit, AuditedToken } from '../../lib/tokens/migration/audit.ts';
import { GAP, table, terminalWidth, type Cell } from './table.ts';
import { count, paint, printable } from './terminal.ts';
import { age, roughly } from './times.ts';

/** One long cell would pad every other line. CSV and JSON have them whole. */
const WIDEST_CELL = 48;
const NARROWEST_NAME = 20;

export const clipped = (text: string, widest = WIDEST_CELL): string => {
  const shown = printable(text).replaceAll('\t', ' ');
  return (shown.length > widest ? `${shown.slice(0, widest - 3)}...` : shown) || '-';
};

const HEADER = ['CLUSTER', 'ACCESSOR', 'NAME', 'CLASS', 'OWNER', 'AGE', 'EXPIRES', 'FINDINGS', 'GRANTS'];

/** A name stays beside its accessor, so that one more line is enough for the rest. */
function roomForName(tokens: readonly AuditedToken[], room: number): number {
  const before = tokens.reduce(
    (widest, { cluster, accessorId }) =>
      Math.max(widest, Math.max(cluster.length, 'CLUSTER'.length) + accessorId.length),
    0,
  );
  const left = room - before - 2 * GAP.length;
  return left < NARROWEST_NAME ? WIDEST_CELL : Math.min(left, WIDEST_CELL);
}

/** Under its row, a cell needs no label, and does not repeat a finding. */
function rowOf(token: AuditedToken, now: number, widestName: number): Cell[] {
  const { createTime, expirationTime, retireTime, findings } = token;
  const bare = (text: string): Cell => [text || '-', findings.includes(text) ? '' : text];
  const old = age(createTime, now);
  const expires = expirationTime && `in ${roughly(Math.max(0, Date.parse(expirationTime) - now))}`;
  const found = findings.length > 0 && paint('yellow', findings.join(' '));
  return [
    token.cluster,
    token.accessorId,
    clipped(token.name, widestName),
    bare(token.class),
    clipped(token.owner ?? ''),
    // Consul does not date a legacy token.
    Date.parse(createTime) > 0 ? [old, `${old} old`] : '-',
    expires
      ? [expires, `expires ${expires}`]
      : ['never', findings.includes('never-expires') ? '' : 'no expiry'],
    found ? [found, found] : '-',
    bare(retireTime ? `retired ${age(retireTime, now)} ago` : printable(token.grants.join(', '))),
  ];
}

export function renderAudit({ tokens, logins, unowned }: Audit, now: number, room = terminalWidth()): string {
  if (tokens.length === 0) return '';
  const widestName = roomForName(tokens, room);
  const rows = tokens.map((token) => rowOf(token, now, widestName));
  return [
    table(HEADER, rows, room),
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
