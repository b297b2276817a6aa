import type { Grant, Verdict } from '../../lib/access/selectors/login.ts';
import { table } from './table.ts';
import { paint, printable } from './terminal.ts';

export interface LoginReport {
  readonly cluster: string;
  readonly method: string;
  /** What selectors read, by name. A claim that the login lacks is `null`. */
  readonly fields: Readonly<Record<string, string | readonly string[] | null>>;
  readonly rules: readonly Verdict[];
  readonly grants: readonly (Grant & {
    readonly isDeclared?: boolean;
    readonly policies?: readonly string[];
  })[];
  readonly refusal: string | undefined;
  readonly warnings: readonly string[];
}

const nameOf = ({ bindType, bindName, bindVars }: Grant): string =>
  printable([bindType, bindName, bindVars && `for ${bindVars.name}`].filter(Boolean).join(' '));

function rowOf(rule: Verdict): string[] {
  const selector = rule.selector.trim().replaceAll(/\s+/g, (space) => (space.includes('\n') ? ' ' : space));
  return [
    rule.matches ? paint('green', 'yes') : 'no',
    nameOf(rule),
    printable([selector || '(everyone)', rule.fault && `(${rule.fault})`].filter(Boolean).join(' ')),
  ];
}

function describeGrant(grant: LoginReport['grants'][number]): string {
  if (grant.bindType === 'management') return 'a management token, which may do everything';
  if (grant.isDeclared === false) return `${nameOf(grant)}, if the cluster has it: the manifest does not`;
  return grant.policies?.length ? `${nameOf(grant)} (policies: ${grant.policies.join(', ')})` : nameOf(grant);
}

function conclusionOf({ grants, refusal }: LoginReport): string {
  if (refusal) return `This login is refused. ${printable(refusal)}`;
  if (grants.length === 0) return 'This login is refused. No rule matches.';
  return ['This login gets:', ...grants.map((grant) => `  ${describeGrant(grant)}`)].join('\n');
}

export function renderLogin(report: LoginReport): string {
  const fields = Object.entries(report.fields).map(([name, value]) =>
    [name, value === null ? '(missing)' : JSON.stringify(value)].map(printable),
  );
  return [
    ...(fields.length > 0 ? [table(['FIELD', 'VALUE'], fields)] : []),
    ...(report.rules.length > 0 ? [table(['MATCHES', 'GIVES', 'SELECTOR'], report.rules.map(rowOf))] : []),
    conclusionOf(report),
  ].join('\n\n');
}
