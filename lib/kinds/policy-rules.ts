/**
 * Enough of a policy's HCL to catch slips and to see what a change grants. A full parser takes longer to load than a
 * plan takes to run, and the servers have the last word anyway.
 */

/** `capabilities = ["read-job"]`, or one `policy = "read"`, with the blocks around it. */
export interface Rule {
  /** Each block's type and labels: `namespace "prod"`, `variables`. */
  readonly blocks: readonly (readonly string[])[];
  readonly key: string;
  readonly value: string;
  readonly line: number;
}

interface ParsedRules {
  readonly rules: readonly Rule[];
  /** What no server would take. */
  readonly fault?: { readonly line: number; readonly message: string } | undefined;
}

const TOKEN =
  /"((?:[^"\\\n]|\\.)*)("?)|<<-?(\w+)\n.*?(?:\n[ \t]*\3(?=\n)|$)|(?:#|\/\/)[^\n]*|\/\*.*?(?:\*\/|$)|([\p{L}\w.-]+)|([{}[\]=])|\n/gsu;
const MAX_DEPTH = 16;

/** Nothing, for rules that are written in JSON or nest deeper than any policy does. */
export function parseRules(text: string): ParsedRules | undefined {
  if (text.trimStart().startsWith('{')) return undefined;
  const rules: Rule[] = [];
  const open: { mark: string; words: string[]; line: number }[] = [];
  let words: string[] = [];
  let key: string | undefined;
  let line = 1;

  for (const [token, quoted, closingQuote, heredoc, word, mark] of text.matchAll(TOKEN)) {
    const value = quoted ?? word ?? (heredoc && token);
    // An interpolation may hold quotes and line breaks of its own.
    if (quoted?.includes('${')) return undefined;
    if (quoted !== undefined && !closingQuote)
      return { rules, fault: { line, message: 'a " is never closed' } };

    if (mark === '=') key = words.at(-1);
    else if (mark === '{' || mark === '[') {
      open.push({ mark, words, line });
      if (open.length > MAX_DEPTH) return undefined;
      if (mark === '{') key = undefined;
      words = [];
    } else if (mark) {
      if (open.pop()?.mark !== (mark === '}' ? '{' : '['))
        return { rules, fault: { line, message: `this ${mark} closes nothing` } };
      [key, words] = [undefined, []];
    } else if (value !== undefined && key === undefined) words.push(value);
    else if (value !== undefined && key !== undefined) {
      const blocks = open.filter((one) => one.mark === '{').map((one) => one.words);
      rules.push({ blocks, key, value, line });
      if (open.at(-1)?.mark !== '[') [key, words] = [undefined, []];
    }
    line += token.split('\n').length - 1;
  }
  const unclosed = open.at(-1);
  return {
    rules,
    fault: unclosed && { line: unclosed.line, message: `this ${unclosed.mark} is never closed` },
  };
}
