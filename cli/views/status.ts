import { distinct, groupBy } from '../../lib/core/group-by.ts';
import { firstFew, shellQuoted } from '../../lib/core/wording.ts';
import type { Check } from '../../lib/reconcile/check.ts';
import { isFault, type Change } from '../../lib/reconcile/plan.ts';
import { subjectOf } from '../../lib/reconcile/result.ts';
import type { Status } from '../../lib/tokens/sweep/status.ts';
import { table } from './table.ts';
import { paint, printable, type Globals } from './terminal.ts';
import { age, relative } from './times.ts';
import { roomOn, wrap } from './wrap.ts';

/** How `status` was run, which is how the commands that it suggests must be run. */
type Invocation = Globals & { readonly remote: boolean | undefined };

/** Something that needs a person. */
interface Problem extends Pick<Status, 'state' | 'owner' | 'reason' | 'commands'> {
  readonly subject: string;
}

interface FullStatus extends Record<
  'credentials' | 'certificates' | 'volumes' | 'snapshots',
  readonly Check[]
> {
  readonly healthy: boolean;
  readonly tokens: readonly Status[];
  readonly changes: readonly Change[];
}

const MAX_NAMED = 5;
const DRIFT = {
  create: { state: 'missing', reason: 'The manifest declares it, and the cluster lacks it.' },
  update: { state: 'drifted', reason: 'It is not as the manifest declares it.' },
  delete: { state: 'left over', reason: 'The manifest no longer needs it.' },
};

/** Adds the flags by which this `status` found the manifest and the cluster. */
function runnable(command: string, { file, name, via = [], remote }: Invocation): string {
  if (!command.startsWith('steward ')) return command;
  // `init` needs the operator's own token, and `exec` runs a command here.
  const isRemote = remote && !/^steward (init|exec) /.test(command);
  const flags = [
    ...(isRemote ? ['--remote'] : []),
    ...(isRemote && name ? ['--name', name] : []),
    ...(file === 'steward.yaml' ? [] : ['-f', file]),
    ...(isRemote ? [] : via.flatMap((tunnel) => ['--via', tunnel])),
  ];
  const [own = '', ...passedOn] = command.split(' -- ');
  return [[own, ...flags.map(shellQuoted)].join(' '), ...passedOn].join(' -- ');
}

const LABEL_WIDTH = 10;
const labelled = (label: string, text: string): string => `  ${label}`.padEnd(LABEL_WIDTH) + printable(text);
const wrapped = (line: string, indent = LABEL_WIDTH): string[] => wrap(line, roomOn(process.stdout), indent);

/** Groups like problems, so that 200 dead tokens after a restore are one paragraph and one command. */
function renderProblems(problems: readonly Problem[], invocation: Invocation): string[] {
  const isOwnRotation = (command: string): boolean => command.startsWith('steward rotate ');
  const groups = groupBy(problems, ({ state, reason, commands = [] }) =>
    JSON.stringify([state, reason, commands.map((command) => isOwnRotation(command) || command)]),
  );
  return [...groups.values()].map((alike) => {
    const [first] = alike;
    const subjects = alike.map(({ subject }) => subject);
    const heading = `${firstFew(subjects, MAX_NAMED)} ${alike.length > 1 ? 'are' : 'is'} ${first.state}`;
    const ids = alike.flatMap(({ commands = [] }) =>
      commands.filter(isOwnRotation).map((one) => one.split(' ')[2]),
    );
    const commands = (first.commands ?? []).map((command) =>
      runnable(
        isOwnRotation(command) ? `steward rotate ${[...new Set(ids)].join(' ')}` : command,
        invocation,
      ),
    );
    const owners = distinct(alike.flatMap(({ owner }) => owner ?? []));
    const lines = [
      ...(first.reason ? wrapped(labelled('Why:', first.reason)) : []),
      ...(owners.length > 0 ? wrapped(labelled('Owner:', firstFew(owners, MAX_NAMED))) : []),
      ...commands.map((command, index) => labelled(index === 0 ? 'Run:' : 'Then:', command)),
    ];
    return [paint('bold', printable(heading)), ...lines].join('\n');
  });
}

const stateCell = ({ state, healthy }: Check | Status): string => paint(healthy ? 'green' : 'red', state);

function tokenTable(tokens: readonly Status[], now: number): string {
  const hasOwners = tokens.some(({ owner }) => owner);
  const rows = tokens.map((status) => {
    const { token, owner, createTime, expirationTime, nextRotationTime } = status;
    return [
      token,
      stateCell(status),
      createTime ? age(createTime, now) : '-',
      expirationTime ? relative(expirationTime, now) : createTime ? 'never' : '-',
      nextRotationTime ? relative(nextRotationTime, now) : '-',
      ...(hasOwners ? [printable(owner ?? '-')] : []),
    ];
  });
  return table(['TOKEN', 'STATE', 'AGE', 'EXPIRES', 'NEXT ROTATION', ...(hasOwners ? ['OWNER'] : [])], rows);
}

const nameOf = ({ cluster, name }: Check): string => `${cluster}: ${name}`;

function checkTable(checks: readonly Check[], now: number): string[] {
  const rows = checks.map((check) => [
    printable(nameOf(check)),
    stateCell(check) + (check.createTime ? `, ${age(check.createTime, now)} old` : ''),
    check.expirationTime ? relative(check.expirationTime, now) : '-',
  ]);
  return rows.length > 0 ? [table(['CHECK', 'STATE', 'EXPIRES'], rows)] : [];
}

/** Tokens that no longer work come first. */
const problemsOfTokens = (tokens: readonly Status[]): Problem[] =>
  tokens
    .filter(({ healthy }) => !healthy)
    .toSorted((a, b) => Number(b.state === 'dead') - Number(a.state === 'dead'))
    .map((status) => ({ ...status, subject: status.token }));

function problemOfChange(change: Change): Problem {
  const { cluster, action, blocked, waiting, left } = change;
  const { subject } = subjectOf(change);
  if (blocked) return { subject, state: 'blocked', reason: blocked };
  if (left) return { subject, state: 'left', reason: left };
  if (waiting) return { subject, state: 'waiting', reason: waiting };
  const commands = ['plan', 'apply'].map((command) => `steward ${command} --cluster ${cluster}`);
  return { subject, ...DRIFT[action], commands };
}

export function renderStatus(
  tokens: readonly Status[],
  failures: readonly unknown[],
  invocation: Invocation,
): string {
  const rest = `\`${runnable('steward status --all', invocation)}\` also checks credentials, certificates, volumes and drift.`;
  if (tokens.length === 0 && failures.length > 0) return '';
  return [
    tokens.length > 0 ? tokenTable(tokens, Date.now()) : 'The manifest declares no tokens.',
    ...renderProblems(problemsOfTokens(tokens), invocation),
    paint('dim', wrapped(rest, 0).join('\n')),
  ].join('\n\n');
}

export function renderFullStatus(status: FullStatus, invocation: Invocation): string {
  const now = Date.now();
  const { healthy, tokens, credentials, certificates, volumes, snapshots, changes } = status;
  const checks = [...credentials, ...certificates, ...volumes, ...snapshots];
  const problems = [
    ...problemsOfTokens(tokens),
    ...checks.filter((check) => !check.healthy).map((check) => ({ ...check, subject: nameOf(check) })),
    ...changes.filter(isFault).map(problemOfChange),
    ...credentials
      .filter((one) => one.healthy && one.reason)
      .map((one) => ({ ...one, subject: nameOf(one) })),
    ...changes.filter((change) => !isFault(change)).map(problemOfChange),
  ];
  return [
    ...(tokens.length > 0 ? [tokenTable(tokens, now)] : []),
    ...checkTable(checks, now),
    ...renderProblems(problems, invocation),
    ...(healthy ? ['Everything is healthy, and as the manifest declares it.'] : []),
  ].join('\n\n');
}
