import { paint } from './terminal.ts';
import { widthOf } from './wrap.ts';

export const GAP = '  ';

/** A pair has a second wording, for under its row. That may be empty, if another cell says as much. */
export type Cell = string | readonly [inColumn: string, underRow: string];

/** Unless `COLUMNS` is exported, a pipe or a file gets each row on one line, for `grep` and `awk`. */
export const terminalWidth = (): number => process.stdout.columns || Number(process.env.COLUMNS) || Infinity;

/** The columns that fit side by side, from the left. The first always stays. If some must go, the empty ones go first. */
function columnsThatFit(
  widths: readonly number[],
  isEmpty: (column: number) => boolean,
  room: number,
): Set<number> {
  const isTight = widths.reduce((total, width) => total + GAP.length + width) > room;
  const kept = new Set<number>();
  let used = -GAP.length;
  for (const [column, width] of widths.entries()) {
    if (column > 0 && isTight && (used + GAP.length + width > room || isEmpty(column))) continue;
    kept.add(column);
    used += GAP.length + width;
  }
  return kept;
}

/** Indented lines of as many phrases as fit. A phrase that is longer than a line breaks between its words. */
function fold(phrases: readonly string[], room: number): string[] {
  const lines: string[] = [];
  let line = '';
  function add(text: string, separator: string): void {
    if (line && widthOf(line + separator + text) > room) {
      lines.push(line);
      line = '';
    }
    line += (line ? separator : GAP) + text;
  }
  for (const phrase of phrases) {
    const pieces = widthOf(GAP + phrase) > room ? phrase.split(' ') : [phrase];
    for (const [index, piece] of pieces.entries()) add(piece, index === 0 ? GAP : ' ');
  }
  return line ? [...lines, line] : lines;
}

/** In a narrow terminal, what has no room for a column goes under its row, by name. A cell of `-` is empty. */
export function table(
  header: readonly string[],
  cells: readonly (readonly Cell[])[],
  room = terminalWidth(),
): string {
  const rows = cells.map((row) => row.map((cell) => (typeof cell === 'string' ? cell : cell[0])));
  const widths = header.map((title, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column])), title.length),
  );
  const kept = columnsThatFit(widths, (column) => rows.every((row) => row[column] === '-'), room);
  const aligned = (row: readonly string[]): string =>
    row
      .map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell)))
      .filter((_, column) => kept.has(column))
      .join(GAP)
      .trimEnd();
  function phrase(cell: Cell, column: number): string {
    if (typeof cell !== 'string') return cell[1];
    return cell === '-' ? '' : `${paint('dim', `${header[column]?.toLowerCase()}:`)} ${cell}`;
  }
  const rest = (row: readonly Cell[] = []): string[] =>
    row.flatMap((cell, column) => (kept.has(column) ? [] : phrase(cell, column) || []));
  return [
    aligned(header.map((title) => paint('bold', title))),
    ...rows.flatMap((row, index) => [aligned(row), ...fold(rest(cells[index]), room)]),
  ].join('\n');
}
