import type { Answer, Grantee } from '../../lib/who-can/answer.ts';
import { table } from './table.ts';
import { count, paint, printable } from './terminal.ts';

/** One long name would pad every other line. JSON has it whole. */
const WIDEST_TOKEN_NAME = 48;

function nameOf({ kind, name }: Grantee): string {
  const isLong = kind === 'token' && name.length > WIDEST_TOKEN_NAME;
  return printable(isLong ? `${name.slice(0, WIDEST_TOKEN_NAME - 3)}...` : name) || '-';
}

function waysOf({ via, doubts }: Grantee): string {
  const doubted = doubts ? [paint('yellow', printable(`cannot judge: ${doubts.join('; ')}`))] : [];
  return [...via.map(printable), ...doubted].join('; ');
}

/** A login's selector and an entry's AWS roles are long. In the name, they would push every name out of its column. */
function rowOf(grantee: Grantee): string[] {
  const { kind, accessorId = '-' } = grantee;
  const whole = nameOf(grantee);
  const parts = kind === 'login' || kind === 'access' ? /^(.*?) \((.*)\)$/.exec(whole) : null;
  return [kind, parts?.[1] ?? whole, accessorId, waysOf(grantee), parts?.[2] ?? '-'];
}

export const renderGrantees = ({ grantees }: Answer): string =>
  grantees.length > 0 ? table(['KIND', 'NAME', 'ACCESSOR', 'VIA', 'WHO'], grantees.map(rowOf)) : '';

export function summariseAnswer({ grantees, unseen }: Answer): string {
  const doubted = grantees.filter(({ doubts }) => doubts).length;
  const total = `${count(grantees.length - doubted, 'grantee')}${doubted > 0 ? `, and ${doubted} that Steward cannot judge` : ''}.`;
  return [`${total} Not seen:`, ...unseen.map((text) => `- ${printable(text)}`)].join('\n');
}
