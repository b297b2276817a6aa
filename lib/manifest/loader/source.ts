import { createRequire } from 'node:module';
import { extname } from 'node:path';
import { printParseErrorCode, visit as visitJson } from 'jsonc-parser';
import * as yaml from 'yaml';
import { messageOf, StewardError } from '../../core/errors.ts';
import { readTextFile } from '../../core/text-file.ts';

const MAX_NESTING = 64;
const MAX_ALIASES = 10_000;
/** Each word, mark and run of spaces. A declaration takes about 40, and the parser keeps them all. */
const MAX_LEXEMES = 500_000;

export type Path = readonly PropertyKey[];

/** Data as someone wrote it, with every scalar still text. */
export interface Source {
  readonly file: string;
  readonly data: unknown;
  /** The line of the nearest thing to `path` that was written. */
  lineOf(path: Path): number | undefined;
}

/** Messages give a position and never quote the file, which may hold a secret. */
function syntaxError(
  file: string,
  at: { line: number; col: number } | undefined,
  message: string,
): StewardError {
  return new StewardError('invalid-manifest', `${file}${at ? `:${at.line}:${at.col}` : ''}: ${message}`);
}

/** The YAML library's message, up to where it starts to quote the file. */
const unquoting = (message: string): string => message.replace(/: .*|".*/s, '');

function checkJson(file: string, text: string): void {
  const onError: Parameters<typeof visitJson>[1]['onError'] = (code, _offset, _length, line, column) => {
    const message = `not valid JSON (${printParseErrorCode(code)}). Look for a trailing comma, a comment or an unquoted placeholder.`;
    throw syntaxError(file, { line: line + 1, col: column + 1 }, message);
  };
  visitJson(text, { onError }, { disallowComments: true });
}

function* boundedTokens(file: string, text: string, lines: yaml.LineCounter): Generator<yaml.CST.Token> {
  const parser = new yaml.Parser(lines.addNewLine);
  lines.addNewLine(0);
  let lexemes = 0;
  for (const lexeme of new yaml.Lexer().lex(text)) {
    if (++lexemes > MAX_LEXEMES)
      throw syntaxError(
        file,
        undefined,
        `has more than the limit of ${MAX_LEXEMES} words and marks. Split it.`,
      );
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_NESTING) {
      throw syntaxError(
        file,
        lines.linePos(parser.offset),
        `nests deeper than the limit of ${MAX_NESTING} levels.`,
      );
    }
  }
  yield* parser.end();
}

const keyOf = ({ key }: yaml.Pair): string => (yaml.isScalar(key) ? (key.source ?? '') : '');
const startOf = (node: unknown): number | undefined => (yaml.isNode(node) ? node.range?.[0] : undefined);

function offsetOf(document: yaml.Document, node: unknown, [step, ...rest]: Path): number | undefined {
  const parent = yaml.isAlias(node) ? node.resolve(document) : node;
  if (yaml.isSeq(parent) && typeof step === 'number') {
    return offsetOf(document, parent.items[step], rest) ?? startOf(parent.items[step]);
  }
  const pair = yaml.isMap(parent) ? parent.items.find((item) => keyOf(item) === step) : undefined;
  return pair && (offsetOf(document, pair.value, rest) ?? startOf(pair.key));
}

function parseYaml(file: string, text: string, isJson: boolean): Source {
  const lines = new yaml.LineCounter();
  const fail = (offset: number | undefined, message: string): never => {
    throw syntaxError(file, lines.linePos(offset ?? 0), message);
  };
  const tokens = [...boundedTokens(file, text, lines)];
  if (isJson) checkJson(file, text);
  // The failsafe schema keeps `0750` and `no` as typed. The library's own check of keys is quadratic.
  const composer = new yaml.Composer({
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    uniqueKeys: false,
  });
  const [document = new yaml.Document(), second] = [...composer.compose(tokens)].filter(
    ({ contents, errors }) => errors.length > 0 || !yaml.isScalar(contents) || contents.value !== null,
  );
  for (const { pos, message } of [...document.errors, ...document.warnings]) {
    // Text copied from a web page has these, and they look like any other space.
    if (text.includes('\u00a0'))
      fail(text.indexOf('\u00a0'), 'not valid YAML: this is a no-break space. Replace it with a plain one.');
    fail(pos[0], `not valid YAML: ${unquoting(message)}. Check the indentation and the quotes.`);
  }
  if (second) fail(startOf(second), 'a second YAML document starts here. Keep one manifest to a file.');
  let aliases = 0;
  yaml.visit(document, {
    Alias(_key, alias) {
      if (++aliases > MAX_ALIASES) fail(startOf(alias), `has more than the limit of ${MAX_ALIASES} aliases.`);
    },
    Map(_key, { items }) {
      const seen = new Set<string>();
      for (const pair of items) {
        const key = keyOf(pair);
        if (!yaml.isScalar(pair.key))
          fail(startOf(pair.key), 'a key must be text. Quote a placeholder such as {{ x }}.');
        if (seen.has(key)) fail(startOf(pair.key), `"${key}" is given twice. Remove one.`);
        seen.add(key);
      }
    },
  });
  try {
    const data: unknown = document.toJS({ maxAliasCount: MAX_ALIASES });
    return {
      file,
      data,
      lineOf: (path) => lines.linePos(offsetOf(document, document.contents, path) ?? 0).line,
    };
  } catch (error) {
    throw syntaxError(
      file,
      undefined,
      `its aliases cannot be expanded (the limit is ${MAX_ALIASES}): ${unquoting(messageOf(error))}. Quote a value that starts with *.`,
    );
  }
}

/** HCL's strings, heredocs and comments, which are skipped, or a bare number after `=`. */
const HCL_NUMBER =
  /"(?:[^"\\\n]|\\.)*"|<<-?(\w+)\n.*?\n\s*\1|(?:#|\/\/)[^\n]*|\/\*.*?\*\/|=\s*(-?\d[\d.]*)(?![\w.])/gs;

/** HCL 1, the dialect of Nomad's volume specs. */
function parseHcl(file: string, text: string): Source {
  // Loaded on demand: it takes longer than all the rest of a `validate`.
  const hcl: { parse(text: string): string } = createRequire(import.meta.url)('js-hcl-parser');
  // Quoted first, since the parser would turn `mode = 0750` into 488.
  const json = hcl.parse(
    text.replaceAll(HCL_NUMBER, (all, _tag, digits?: string) => (digits ? `= "${digits}"` : all)),
  );
  if (!json.startsWith('{')) {
    const [, line, col] = /At (\d+):(\d+)/.exec(json) ?? [];
    const at = line ? { line: Number(line), col: Number(col) } : undefined;
    throw syntaxError(file, at, 'not valid HCL. Look for an unclosed block or an unquoted placeholder.');
  }
  const lineOf = (path: Path): number | undefined => {
    const key = path.findLast((step) => typeof step === 'string');
    return text.split('\n').findIndex((line) => line.split(/[\s={,"]+/).includes(key ?? '')) + 1 || undefined;
  };
  return { file, data: JSON.parse(json), lineOf };
}

/** Reads YAML or JSON by the file's extension; a file with another is read in the format `otherwise`. */
export function readSource(file: string, otherwise: 'yaml' | 'hcl'): Source {
  const text = readTextFile(file);
  if (text.trim() === '') throw syntaxError(file, undefined, 'is empty. Check that it was saved.');
  const extension = extname(file).toLowerCase();
  const isYaml = extension === '.yaml' || extension === '.yml';
  // Nomad's own commands take JSON in place of HCL, whatever the file is called.
  const isJson =
    extension === '.json' || (otherwise === 'hcl' && !isYaml && text.trimStart().startsWith('{'));
  return isYaml || isJson || otherwise === 'yaml' ? parseYaml(file, text, isJson) : parseHcl(file, text);
}
