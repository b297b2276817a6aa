import { diffArrays } from 'diff';
import { isEmpty } from '../../lib/core/empty.ts';
import { MASK } from '../../lib/core/sensitive.ts';
import type { Change, FieldChange } from '../../lib/reconcile/plan.ts';
import { subjectOf, type Report } from '../../lib/reconcile/result.ts';
import { count, paint, printable } from './terminal.ts';

const LOOKS = {
  create: { sign: '+', colour: 'green', done: 'created' },
  update: { sign: '~', colour: 'yellow', done: 'updated' },
  delete: { sign: '-', colour: 'red', done: 'deleted' },
} as const;
export const ACTIONS = ['create', 'update', 'delete'] as const;

/** Unchanged lines that are shown on each side of a changed one. */
const CONTEXT = 2;
/** Past this many edits a text is shown as replaced whole: the search for the fewest is quadratic. */
const MAX_EDITS = 1000;

const line = (action: Change['action'], text: string): string =>
  paint(LOOKS[action].colour, `${LOOKS[action].sign} ${printable(text)}`);

const indent = (lines: readonly string[]): string[] => lines.map((text) => `    ${text}`);

/** A mask has no quotes, whether it is a `Sensitive` or the text that a function's report has in its place. */
const inline = (value: unknown): string => JSON.stringify(value).replaceAll(`"${MASK}"`, MASK);

const isLong = (value: unknown): boolean =>
  Array.isArray(value) ? inline(value).length > 40 : typeof value === 'string' && value.includes('\n');

function linesOf(value: unknown): string[] {
  if (isEmpty(value)) return [];
  return [value]
    .flat()
    .flatMap((item) => (typeof item === 'string' ? item.replace(/\n$/, '').split('\n') : inline(item)));
}

function elided(lines: readonly string[], isFirst: boolean, isLast: boolean): string[] {
  const [head, tail] = [isFirst ? 0 : CONTEXT, isLast ? 0 : CONTEXT];
  const hidden = lines.length - head - tail;
  const shown = hidden > 1 ? lines.toSpliced(head, hidden, `... ${hidden} unchanged lines`) : lines;
  return shown.map((text) => paint('dim', `  ${printable(text)}`));
}

function lineByLine(before: unknown, after: unknown): string[] {
  const [was, is] = [linesOf(before), linesOf(after)];
  const parts = diffArrays(was, is, { maxEditLength: MAX_EDITS });
  if (!parts) return [...was.map((text) => line('delete', text)), ...is.map((text) => line('create', text))];
  if (!parts.some(({ added, removed }) => added || removed)) return ['  (only the final line break differs)'];
  return parts.flatMap(({ added, removed, value }, index) =>
    added || removed
      ? value.map((text) => line(added ? 'create' : 'delete', text))
      : elided(value, index === 0, index === parts.length - 1),
  );
}

function renderField({ field, before, after, widens }: FieldChange): string[] {
  const mark = widens ? paint(['bold', 'red'], '  (widens access)') : '';
  const action = isEmpty(before) ? 'create' : isEmpty(after) ? 'delete' : 'update';
  if (isLong(before) || isLong(after))
    return [line(action, `${field}:`) + mark, ...indent(lineByLine(before, after))];
  const values = [before, after].filter((value) => !isEmpty(value)).map(inline);
  return [line(action, `${field}: ${values.join(' -> ')}`) + mark];
}

export function renderChange(change: Change): string {
  const heading = paint('bold', line(change.action, subjectOf(change).subject));
  const blocked = change.blocked ? [paint('red', `! Blocked: ${printable(change.blocked)}`)] : [];
  return [heading, ...indent([...change.fields.flatMap(renderField), ...blocked])].join('\n');
}

type Changes = Report['changes'];

const withOutcome = (changes: Changes, outcome: Changes[number]['outcome']): Changes =>
  changes.filter((change) => change.outcome === outcome);

/** `1 to create, 0 to update, 0 to delete, 2 blocked`. */
function tally(changes: Changes, outcome: 'planned' | 'applied'): string {
  const made = withOutcome(changes, outcome);
  const actions = ACTIONS.map((action) => {
    const total = made.filter((change) => change.action === action).length;
    return `${total} ${outcome === 'planned' ? `to ${action}` : LOOKS[action].done}`;
  });
  const others = (['blocked', 'failed', 'skipped', 'cancelled'] as const).flatMap((other) => {
    const total = withOutcome(changes, other).length;
    return total > 0 ? `${total} ${other}` : [];
  });
  return [...actions, ...others].join(', ');
}

export function renderPlan({ changes, failures }: Report): string {
  const unplanned = failures.length - withOutcome(changes, 'blocked').length;
  const caveat = unplanned > 0 ? ` The plan is incomplete, because of ${count(unplanned, 'error')}.` : '';
  if (changes.length === 0) return caveat.trim() || 'No changes.';
  return [...changes.map(renderChange), `Plan: ${tally(changes, 'planned')}.${caveat}`].join('\n\n');
}

/** What a sweep would do to tokens. */
export function renderTokenChanges(changes: readonly Change[]): string {
  if (changes.length === 0) return 'No changes to tokens.';
  const total = (action: Change['action']): number =>
    changes.filter((change) => change.action === action && !change.blocked).length;
  const blocked = changes.filter((change) => change.blocked).length;
  const widening = changes.filter(({ fields }) => fields.some(({ widens }) => widens)).length;
  const summary = [
    `Tokens: ${total('create')} to create, ${total('update')} to update, ${total('delete')} to revoke${blocked > 0 ? `, ${blocked} blocked` : ''}.`,
    ...(widening > 0 ? [`${count(widening, 'change widens', 'changes widen')} access.`] : []),
  ];
  return [...changes.map(renderChange), summary.join(' ')].join('\n\n');
}

export const WHO_MINTS =
  '`apply` mints no token. A deployment does, or `steward sweep`; `steward rotate --create` also makes a missing secret.';

export function renderPlanWithTokens(report: Report, tokens: readonly Change[]): string {
  if (tokens.length === 0) return renderPlan(report);
  const hasOthers = report.changes.length + report.failures.length > 0;
  return [...(hasOthers ? [renderPlan(report)] : []), `${renderTokenChanges(tokens)}\n${WHO_MINTS}`].join(
    '\n\n',
  );
}

/** What became of a plan that has just been shown. */
export function renderOutcome({ changes }: Report): string {
  const skipped = withOutcome(changes, 'skipped').map(
    (change) =>
      `Skipped ${printable(subjectOf(change).subject)}, which depends on a change that was not made.`,
  );
  const cancelled = withOutcome(changes, 'cancelled').map(
    (change) => `Not made, because of the interruption: ${printable(subjectOf(change).subject)}`,
  );
  return ['', ...skipped, ...cancelled, `Applied: ${tally(changes, 'applied')}.`].join('\n');
}

export function renderDiff(changes: readonly Change[]): string {
  if (changes.length === 0) return 'No changes.';
  const planned = changes.map((change) => ({
    ...change,
    outcome: change.blocked ? ('blocked' as const) : ('planned' as const),
  }));
  return [...changes.map(renderChange), `Diff: ${tally(planned, 'planned')}.`].join('\n\n');
}
