import { createInterface } from 'node:readline/promises';
import { stripVTControlCharacters, styleText } from 'node:util';
import type { Failure } from '../../lib/core/failure.ts';
import type { Log } from '../../lib/core/log.ts';

const { env, stdin, stdout, stderr } = process;

export type Style = Parameters<typeof styleText>[0];

/** The options that every command has. */
export interface Globals {
  readonly file: string;
  readonly json: boolean;
}

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = stdout): string {
  const coloured = env.FORCE_COLOR ? env.FORCE_COLOR !== '0' : stream.isTTY && !env.NO_COLOR;
  return coloured ? styleText(style, text, { validateStream: false }) : text;
}

/** Writes over a line of progress, if there is one. */
function note(text: string): void {
  stderr.write(`${stderr.isTTY ? '\r\x1b[K' : ''}${text}`);
}

export const log = {
  info: (message: string): void => note(`${message}\n`),
  warn: (message: string): void => note(`${paint('yellow', 'Warning:', stderr)} ${message}\n`),
  error: (message: string): void => note(`${paint('red', 'Error:', stderr)} ${message}\n`),
  progress(what: string, done: number, total: number): void {
    if (stderr.isTTY) note(done < total ? `${what} ${done}/${total}` : '');
    else if (done % 100 === 0) note(`${what} ${done}/${total}\n`);
  },
} satisfies Log & Record<string, unknown>;

export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [header.map((title) => paint('bold', title)), ...rows];
  const widthOf = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = header.map((_, column) => Math.max(...lines.map((line) => widthOf(line[column]))));
  const padded = (cell: string, column: number): string =>
    cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  return lines.map((line) => line.map(padded).join('  ').trimEnd()).join('\n');
}

export const count = (n: number, one: string, many = `${one}s`): string => `${n} ${n === 1 ? one : many}`;

/** Prints a command's result to stdout and its troubles to stderr. Any failure makes the exit status 1. */
export function present<Result extends { warnings?: readonly string[]; failures?: readonly Failure[] }>(
  { json }: Globals,
  result: Result,
  render: (result: Result) => string,
): void {
  const { warnings = [], failures = [] } = result;
  const output = json ? JSON.stringify(result, undefined, 2) : render(result);
  if (output) stdout.write(`${output}\n`);
  for (const warning of warnings) log.warn(warning);
  for (const { subject, message } of failures)
    log.error(subject && !message.startsWith(subject) ? `${subject}: ${message}` : message);
  if (failures.length > 0) process.exitCode = 1;
}

export async function confirm(question: string): Promise<boolean> {
  const prompt = createInterface({ input: stdin, output: stderr });
  const answer = await prompt.question(`${question} [y/N] `).catch(() => '');
  prompt.close();
  return /^y(es)?$/i.test(answer.trim());
}
