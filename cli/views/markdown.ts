import { stripVTControlCharacters } from 'node:util';
import type { Failure } from '../../lib/core/failure.ts';
import { describeFailure } from '../../lib/core/wording.ts';
import type { Change } from '../../lib/reconcile/plan.ts';
import { subjectOf } from '../../lib/reconcile/result.ts';
import { ACTIONS, renderChange } from './plan.ts';
import { count, printable } from './terminal.ts';

/** GitHub takes a comment of 65,536 characters. */
const BUDGETS = { details: 36_000, others: 8000 };

/** All text that comes from a manifest or a cluster stands in a fence, where it can be no link, mention or markup. */
function fenced(language: string, blocks: readonly string[], budget: number): string {
  let room = budget;
  const shown: string[] = [];
  for (const block of blocks) {
    if (block.length >= room) continue;
    shown.push(block);
    room -= block.length + 1;
  }
  const text = shown.join('\n');
  // Four backticks in the text would end the fence, so a zero-width space breaks them up.
  const fence = `\`\`\`\`${language}\n${text.replaceAll(/`{3}(?=`)/g, '$&\u200B')}\n\`\`\`\``;
  if (shown.length === blocks.length) return fence;
  return `${fence}\n\n**${blocks.length - shown.length} more did not fit.** Run the command without \`--format markdown\` to see all.`;
}

/** A highlighter looks for the sign in the first column. */
const asDiff = (change: Change): string =>
  stripVTControlCharacters(renderChange(change, Infinity)).replaceAll(/^( {4}| {8})([+-]) /gm, '$2$1 ');

const section = (
  title: string,
  language: string,
  blocks: readonly string[],
  budget = BUDGETS.others,
): string[] => (blocks.length > 0 ? [`#### ${title}`, fenced(language, blocks, budget)] : []);

interface Reviewed {
  readonly changes: readonly Change[];
  readonly tokens: readonly Change[];
  readonly warnings: readonly string[];
  readonly failures?: readonly Failure[];
}

/** For a pull request: a summary, what widens access, and then the details. */
export function renderMarkdown({ changes, tokens, warnings, failures = [] }: Reviewed): string {
  const all = [...changes, ...tokens];
  const widening = all.flatMap((change) => {
    const fields = change.fields.flatMap(({ field, widens }) => (widens ? field : []));
    const gains = change.fields.flatMap((field) => field.gains ?? []).map((gain) => `    ${gain}`);
    const lines = [`${subjectOf(change).subject}: ${fields.join(', ')}`, ...new Set(gains)];
    return fields.length > 0 ? lines.map(printable).join('\n') : [];
  });
  const totals = ACTIONS.map(
    (action) => `${all.filter((change) => change.action === action).length} to ${action}`,
  );
  const summary = [
    all.length > 0 ? `${totals.join(', ')}.` : failures.length > 0 ? '' : 'No changes.',
    widening.length > 0 ? `**${count(widening.length, 'change widens', 'changes widen')} access.**` : '',
    failures.length > 0 ? `**${count(failures.length, 'error')}.**` : '',
  ];
  return [
    '### Steward',
    summary.filter(Boolean).join(' '),
    ...section('Widens access', 'text', widening),
    ...section(
      'Errors',
      'text',
      failures.map((failure) => printable(describeFailure(failure))),
    ),
    ...section('Warnings', 'text', warnings.map(printable)),
    ...section(
      'Details',
      'diff',
      all.map((change) => `${asDiff(change)}\n`),
      BUDGETS.details,
    ),
  ].join('\n\n');
}
