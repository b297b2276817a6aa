export const code = (text: string): string => `\`${text}\``;

export const codeBlock = (language: string, text: string): string => `\`\`\`${language}\n${text}\n\`\`\``;

/** To a heading of the same page, whose anchor is made as GitHub makes it. */
export function link(heading: string, text = heading): string {
  const anchor = heading
    .toLowerCase()
    .replaceAll(/[^\w -]/g, '')
    .replaceAll(' ', '-');
  return `[${text}](#${anchor})`;
}

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Help is written in lower case, with no full stop and with bare flags. */
export function sentence(help: string): string {
  const text = help.replaceAll(/(?<=^|[ (])(--[\w-]*|\*|\{\{.*?\}\})/g, code);
  return `${capitalised(text)}${text.endsWith('.') ? '' : '.'}`;
}

/** Nothing, if there is no row. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return '';
  return [header, header.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}

export const blocks = (...all: readonly string[]): string => all.filter(Boolean).join('\n\n');
