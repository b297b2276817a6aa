import { styleText } from 'node:util';
import type { Failure } from '../../lib/core/failure.ts';
import type { Log } from '../../lib/core/log.ts';
import { describeFailure } from '../../lib/core/wording.ts';
import { Waits } from './waiting.ts';
import { roomOn, wrapProse } from './wrap.ts';

const { env, stdout, stderr } = process;

// A reader that has gone, as `head` does, or a closed terminal, must not end the work halfway.
for (const stream of [stdout, stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exitCode ||= 1;
  });
}
stdout.once('error', ({ code, message }: NodeJS.ErrnoException) => {
  if (code !== 'EPIPE') log.error(`The output is incomplete: ${message}`);
});

export type Style = Parameters<typeof styleText>[0];

/** The options that every command has. */
export interface Globals {
  readonly file: string;
  readonly json: boolean;
  /** Each is `CLUSTER=URL`. */
  readonly via?: readonly string[];
  /** A deployment's name, which stands in for its manifest. */
  readonly name?: string;
}

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = stdout): string {
  const coloured = env.FORCE_COLOR ? env.FORCE_COLOR !== '0' : stream.isTTY && !env.NO_COLOR;
  return coloured ? styleText(style, text, { validateStream: false }) : text;
}

/** Shows each control character but a tab as an escape. A cluster's text could otherwise hide, reorder or forge a line. */
export const printable = (text: string): string =>
  text.replaceAll(/[^\P{Cc}\t]|\p{Bidi_Control}/gu, (control) => {
    const hex = control.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex.padStart(4, '0')}` : `\\x${hex.padStart(2, '0')}`;
  });

// oxlint-disable-next-line no-control-regex
const STYLE_OR_CONTROL = /(\n|\x1b\[(?:[12]|22|3[1-69])m)|[\p{Cc}\p{Bidi_Control}]/gu;

/** Lets through only line breaks, bold, dim and colours. */
const sanitised = (text: string): string =>
  text.replaceAll(STYLE_OR_CONTROL, (control, style?: string) => style ?? printable(control));

export const print = (text: string): void => void stdout.write(`${sanitised(text)}\n`);

/** Writes over a line of progress, if there is one. */
function note(text: string): void {
  stderr.write(`${stderr.isTTY ? '\r\x1b[K' : ''}${sanitised(text)}`);
}

/** Prose on stderr. */
export const say = (text: string): void => note(`${wrapProse(text, roomOn(stderr))}\n`);

const waits = stderr.isTTY
  ? // A line that wraps could not be written over.
    new Waits('terminal', (line) => note(printable(line).slice(0, (stderr.columns || Infinity) - 1)))
  : new Waits('log', (line) => note(line && `${printable(line)}\n`));

const progress = { done: 0, total: 0 };

function advance(): void {
  progress.done++;
  const line = `Applying ${progress.done}/${progress.total}`;
  if (stderr.isTTY) note(progress.done < progress.total ? line : '');
  else if (progress.done % 100 === 0) note(`${line}\n`);
}

export const log = {
  info: (message: string): void => note(`${message}\n`),
  warn: (message: string): void => say(`${paint('yellow', 'Warning:', stderr)} ${message}`),
  error: (message: string): void => say(`${paint('red', 'Error:', stderr)} ${message}`),
  progress(steps: number): () => void {
    progress.total += steps;
    return advance;
  },
  waiting: (what: string): (() => void) => waits.begin(what),
} satisfies Log & Record<string, unknown>;

const warned = new Set<string>();

/** For what several parts of one command may each find, such as a certificate near its expiry. */
export function warnOnce(message: string): void {
  if (!warned.has(message)) log.warn(message);
  warned.add(message);
}

export const count = (n: number, one: string, many = `${one}s`): string => `${n} ${n === 1 ? one : many}`;

/** Prints a command's result to stdout and its troubles to stderr. Any failure makes the exit status 1. */
export function present<Result extends { warnings?: readonly string[]; failures?: readonly Failure[] }>(
  { json }: Globals,
  result: Result,
  render: (result: Result) => string,
): void {
  const { warnings = [], failures = [] } = result;
  const text = json ? '' : render(result);
  if (json) stdout.write(`${JSON.stringify(result, undefined, 2)}\n`);
  else if (text) print(text);
  for (const warning of warnings) warnOnce(warning);
  for (const failure of failures) {
    if (failure.code === 'declined') log.info(failure.message);
    else if (failure.code !== 'interrupted') log.error(describeFailure(failure));
  }
  const undone = failures.flatMap(({ code, subject }) => (code === 'interrupted' ? subject : []));
  if (undone.length > 0) log.error(`Interrupted before it came to ${undone.join(', ')}. Run it again.`);
  if (failures.length > 0) process.exitCode = 1;
}
