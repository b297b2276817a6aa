import { stripVTControlCharacters } from 'node:util';

export const widthOf = (text = ''): number => stripVTControlCharacters(text).length;

/** A pipe or a file gets each sentence on one line, for `grep`. */
export const roomOn = ({ columns }: NodeJS.WriteStream): number => columns || Infinity;

/** What stands in backticks is one word, since a command that is broken cannot be pasted. */
const WORD = /( *)((?:`[^`]*`|[^ ])+)/g;

/** Breaks a line of prose between its words. The lines after the first start with `indent` spaces. */
export function wrap(text: string, room: number, indent = 2): string[] {
  if (widthOf(text) <= room) return [text];
  const lines: string[] = [];
  let line = '';
  for (const [, gap = '', word = ''] of text.matchAll(WORD)) {
    // A word that is too long for any line gains nothing from a new one, if this one holds only a label.
    if (widthOf(line) > indent && widthOf(line + gap + word) > room) {
      lines.push(line);
      line = ' '.repeat(indent) + word;
    } else line += gap + word;
  }
  return [...lines, line];
}

/** An indented line is a command or a stack, and stays as it is. */
export const wrapProse = (text: string, room: number): string =>
  text
    .split('\n')
    .flatMap((line) => (line.startsWith(' ') ? line : wrap(line, room)))
    .join('\n');
