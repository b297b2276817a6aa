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

/** A command of a product's own CLI, as it runs in a shell that has no token of the cluster. */
export const asCredential = (cluster: string, command: string, ...values: string[]): string =>
  [`steward exec ${cluster}/credential --`, command, ...values.map(shellQuoted)].join(' ');

/** A failure on one line. A client's message starts with its cluster, which the subject has said already. */
export function describeFailure(failure: { cluster?: string; subject: string; message: string }): string {
  const { cluster, subject, message } = failure;
  if (message.startsWith(subject)) return message;
  const prefix = `${cluster}: `;
  return `${subject}: ${message.startsWith(prefix) ? message.slice(prefix.length) : message}`;
}
