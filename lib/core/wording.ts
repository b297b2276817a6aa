/** `a, b and 3 more`. */
export function firstFew(names: readonly string[], max: number): string {
  const more = names.length > max ? ` and ${names.length - max} more` : '';
  return names.slice(0, max).join(', ') + more;
}

/** The start of a UUID, as Nomad's CLI shows it. */
export const shortId = (id: string): string => id.slice(0, 8);

/** Quotes a word for a POSIX shell, if it needs that. */
export const shellQuoted = (word: string): string =>
  /^[\w./:=@+-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
