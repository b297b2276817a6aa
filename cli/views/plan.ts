import { diffArrays } from 'diff';
import { isEmpty } from '../../lib/core/empty.ts';
import { MASK } from '../../lib/core/sensitive.ts';
import type { Change, FieldChange } from '../../lib/reconcile/plan.ts';
import { subjectOf, type Outcome, type Report } from '../../lib/reconcile/result.ts';
import { count, paint, printable, type Style } from './terminal.ts';
import { roomOn, wrap } from './wrap.ts';

const LOOKS = {
  create: { sign: '+', colour: 'green' },
  update: { sign: '~', colour: 'yellow' },
  delete: { sign: '-', colour: 'red' },
} as const;
export const ACTIONS = ['create', 'update', 'delete'] as const;

/** Unchanged lines that are shown on each side of a changed one. */
const CONTEXT = 2;
/** Past this many edits a text is shown as replaced whole: the search for the fewest is quadratic. */
const MAX_EDITS = 1000;

const line = (action: Change['action'], text: string): string =>
  paint(LOOKS[action].colour, `${LOOKS[action].sign} ${printable(text)}`);

const INDENT = '    ';
const indent = (lines: readonly string[]): string[] => lines.map((text) => INDENT + text);

/** An indented sentence. */
const remark = (style: Style, text: string, room: number): string[] =>
  indent(wrap(printable(text), room - INDENT.length).map((part) => paint(style, part)));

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

const renderField = (change: FieldChange, room: number): string[] =>
  indent([
    ...renderValues(change),
    ...(change.gains ?? []).flatMap((gain) => remark('red', `! ${gain}`, room - INDENT.length)),
  ]);

function renderValues({ field, before, after, widens }: FieldChange): string[] {
  const mark = widens ? paint(['bold', 'red'], '  (widens access)') : '';
  const action = isEmpty(before) ? 'create' : isEmpty(after) ? 'delete' : 'update';
  if (isLong(before) || isLong(after))
    return [line(action, `${field}:`) + mark, ...indent(lineByLine(before, after))];
  const values = [before, after].filter((value) => !isEmpty(value)).map(inline);
  return [line(action, `${field}: ${values.join(' -> ')}`) + mark];
}

export function renderChange(change: Change, room = roomOn(process.stdout)): string {
  return [
    paint('bold', line(change.action, subjectOf(change).subject)),
    ...change.fields.flatMap((field) => renderField(field, room)),
    ...(change.blocked ? remark('red', `! Blocked: ${change.blocked}`, room) : []),
    ...(change.waiting ? remark('dim', `Waiting: ${change.waiting}`, room) : []),
    ...(change.left ? remark('yellow', `Left: ${change.left}`, room) : []),
  ].join('\n');
}

export const renderChanges = (changes: readonly Change[]): string[] =>
  changes.map((change) => renderChange(change));

type Changes = Report['changes'];
type Reported = Report & { readonly tokens?: Changes };

const WORDS = {
  planned: { create: 'to create', update: 'to update', delete: 'to delete', revoke: 'to revoke' },
  applied: { create: 'created', update: 'updated', delete: 'deleted', revoke: 'revoked' },
};

const withOutcome = (changes: Changes, outcome: Outcome): Changes =>
  changes.filter((change) => change.outcome === outcome);

/** `1 to create, 0 to update, 0 to delete, 2 blocked`. */
function tally(
  changes: Changes,
  outcome: keyof typeof WORDS,
  removal: 'delete' | 'revoke' = 'delete',
): string {
  const made = withOutcome(changes, outcome);
  const actions = ACTIONS.map((action) => {
    const total = made.filter((change) => change.action === action).length;
    return `${total} ${WORDS[outcome][action === 'delete' ? removal : action]}`;
  });
  const others = (['blocked', 'waiting', 'left', 'failed', 'skipped', 'cancelled'] as const).flatMap(
    (other) => {
      const total = withOutcome(changes, other).length;
      return total > 0 ? `${total} ${other}` : [];
    },
  );
  return [...actions, ...others].join(', ');
}

export function renderTokenChanges(changes: Changes): string {
  if (changes.length === 0) return 'No changes to tokens.';
  const widening = changes.filter(({ fields }) => fields.some(({ widens }) => widens)).length;
  const note = widening > 0 ? ` ${count(widening, 'change widens', 'changes widen')} access.` : '';
  return [...renderChanges(changes), `Tokens: ${tally(changes, 'planned', 'revoke')}.${note}`].join('\n\n');
}

export function renderPlan({ changes, tokens = [], failures }: Reported): string {
  const unplanned = failures.length - withOutcome([...changes, ...tokens], 'blocked').length;
  const parts = [
    ...renderChanges(changes),
    ...(changes.length > 0 ? [`Plan: ${tally(changes, 'planned')}.`] : []),
    ...(tokens.length > 0 ? [renderTokenChanges(tokens)] : []),
  ];
  const caveat = unplanned > 0 ? ` The plan is incomplete, because of ${count(unplanned, 'error')}.` : '';
  return (parts.join('\n\n') + caveat).trim() || 'No changes.';
}

/** What became of a plan that has just been shown. */
export function renderOutcome({ changes, tokens = [] }: Reported): string {
  const named = (outcome: Outcome): string[] =>
    withOutcome([...changes, ...tokens], outcome).map((change) => printable(subjectOf(change).subject));
  return [
    '',
    ...named('skipped').map((name) => `Skipped ${name}, which depends on a change that was not made.`),
    ...named('cancelled').map((name) => `Not made, because of the interruption: ${name}`),
    ...(changes.length > 0 ? [`Applied: ${tally(changes, 'applied')}.`] : []),
    ...(tokens.length > 0 ? [`Tokens: ${tally(tokens, 'applied', 'revoke')}.`] : []),
  ].join('\n');
}

export const renderDiff = (changes: Changes): string =>
  changes.length > 0
    ? [...renderChanges(changes), `Diff: ${tally(changes, 'planned')}.`].join('\n\n')
    : 'No changes.';
