import type { ListedLogin } from '../../lib/logins/live/login.ts';
import { clipped } from './audit.ts';
import { table } from './table.ts';
import { printable } from './terminal.ts';
import { age, relative } from './times.ts';

export function renderLogins(logins: readonly ListedLogin[], now: number): string {
  if (logins.length === 0) return '';
  const rows = logins.map((login) => [
    login.cluster,
    clipped(login.user ?? ''),
    clipped(login.method),
    age(login.createTime, now),
    login.expirationTime ? relative(login.expirationTime, now) : 'never',
    login.accessorId,
    printable(login.grants.join(', ')) || '-',
  ]);
  return table(['CLUSTER', 'USER', 'METHOD', 'AGE', 'EXPIRES', 'ACCESSOR', 'GRANTS'], rows);
}
