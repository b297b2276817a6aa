// The only user of js-hcl-parser (MIT), which is HashiCorp's HCL 1 parser (MPL-2.0) compiled from Go.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';
import * as z from 'zod';
import { parseJson } from '../../core/parse-json.ts';
import type { Source } from './place.ts';
import { MAX_NESTING, syntaxError, tooDeep } from './syntax-error.ts';

/** Returns JSON, or else the text of an error. */
type Parse = (hcl: string) => string;
let parse: Parse | undefined;

/** In a context of its own, because it sets `Error.stackTraceLimit` and a global `require`. */
function loadParser(): Parse {
  const filename = createRequire(import.meta.url).resolve('js-hcl-parser');
  const code = `${readFileSync(filename, 'utf8')}\nmodule.exports.parse`;
  return runInNewContext(code, { module: { exports: {} }, setTimeout, clearTimeout }, { filename });
}

/**
 * A string, heredoc, comment, `= number`, word or mark. One that is never closed still matches, to be read only once.
 * A string's `${...}` may hold quotes and line breaks of its own.
 */
const TOKEN =
  /"(?:\$\{(?:[^{}]|\{[^{}]*\})*\}|[^"\\\n]|\\.)*"?|<<-?(\w+)\n.*?(?:\n[ \t]*\1(?=\n)|$)|(?:#|\/\/)[^\n]*|\/\*.*?(?:\*\/|$)|=\s*(-?\d[\d.]*)(?![\w.])|[\p{L}\w.-]+|[{}[\],=]/gsu;

/** The parser takes minutes over a few thousand levels. Each label of a block is a level too. */
function checkNesting(file: string, text: string): void {
  const depths: number[] = [];
  let labels = 0;
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '{' || token === '[') depths.push((depths.at(-1) ?? 0) + Math.max(labels, 1));
    if (token === '}' || token === ']') depths.pop();
    if ((depths.at(-1) ?? 0) > MAX_NESTING) throw tooDeep(file);
    // What follows `=` is a value, and no label.
    if (/^[{}[\],=]/.test(token)) labels = token === '=' ? -1 : 0;
    else if (!/^[#/]/.test(token)) labels++;
  }
}

/** HCL 1, the dialect of Nomad's volume specs. A key's line is the first on which that word stands. */
export function parseHcl(file: string, text: string): Source {
  checkNesting(file, text);
  // Loaded on demand: it takes longer than all the rest of a `validate`.
  const toJson = (parse ??= loadParser());
  // Numbers are quoted first, since the parser would turn `mode = 0750` into 488.
  const json = toJson(
    text.replaceAll(TOKEN, (all, _tag, digits?: string) => (digits ? `= "${digits}"` : all)),
  );
  if (!json.startsWith('{')) {
    const [, line, col] = /At (\d+):(\d+)/.exec(json) ?? [];
    const at = line ? { line: Number(line), col: Number(col) } : undefined;
    throw syntaxError(file, 'not valid HCL. Look for an unclosed block or an unquoted placeholder.', at);
  }
  const words = text
    .split('\n')
    .flatMap((line, index) => line.split(/[\s={,"]+/).map((word) => [word, index + 1] as const));
  const firstLines = new Map(words.toReversed());
  let typed: unknown;
  return {
    file,
    data: JSON.parse(json),
    typed: () => (typed ??= parseJson(z.unknown(), toJson(text)) ?? {}),
    lineOf: (path) => firstLines.get(path.findLast((step) => typeof step === 'string') ?? ''),
  };
}
