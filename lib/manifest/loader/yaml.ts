import { printParseErrorCode, visit as visitJson } from 'jsonc-parser';
import * as yaml from 'yaml';
import { messageOf } from '../../core/errors.ts';
import type { Path, Source } from './place.ts';
import { MAX_NESTING, syntaxError, tooDeep } from './syntax-error.ts';

const MAX_ALIASES = 10_000;
/** Each word, mark and run of spaces. A declaration takes about 40, and the parser keeps them all. */
const MAX_LEXEMES = 500_000;

/** The YAML library's message, up to where it starts to quote the file. */
const withoutExcerpt = (message: string): string => message.replace(/: .*|".*/s, '');

function checkJson(file: string, text: string): void {
  const onError: Parameters<typeof visitJson>[1]['onError'] = (code, offset, _length, line, column) => {
    const remedy = /^"?[\w-]+"?[ \t]*[={]|^=/.test(text.slice(offset, offset + 200))
      ? 'It looks like HCL, which has no braces around the whole, and goes in a file whose name does not end in .json.'
      : 'Look for a trailing comma, a comment or an unquoted placeholder.';
    const message = `not valid JSON (${printParseErrorCode(code)}). ${remedy}`;
    throw syntaxError(file, message, { line: line + 1, col: column + 1 });
  };
  visitJson(text, { onError }, { disallowComments: true });
}

function* boundedTokens(file: string, text: string, lines: yaml.LineCounter): Generator<yaml.CST.Token> {
  const parser = new yaml.Parser(lines.addNewLine);
  lines.addNewLine(0);
  let lexemes = 0;
  for (const lexeme of new yaml.Lexer().lex(text)) {
    lexemes++;
    if (lexemes > MAX_LEXEMES)
      throw syntaxError(file, `has more than the limit of ${MAX_LEXEMES} words and marks. Split it.`);
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_NESTING) throw tooDeep(file, lines.linePos(parser.offset));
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

/** In YAML, `1.10` and `0750` may be meant as text, so only a number that prints as it was typed is one. */
function withTypes(document: yaml.Document, isJson: boolean): unknown {
  yaml.visit(document, {
    Scalar(key, node) {
      const { type, value } = node;
      if (key === 'key' || type !== 'PLAIN' || typeof value !== 'string') return;
      if (value === 'true' || value === 'false') node.value = value === 'true';
      else if (isJson || JSON.stringify(Number(value)) === value) node.value = Number(value);
    },
  });
  return document.toJS({ maxAliasCount: MAX_ALIASES });
}

export function parseYaml(file: string, text: string, isJson: boolean): Source {
  const lines = new yaml.LineCounter();
  const fail = (offset: number | undefined, message: string): never => {
    throw syntaxError(file, message, lines.linePos(offset ?? 0));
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
    fail(pos[0], `not valid YAML: ${withoutExcerpt(message)}. Check the indentation and the quotes.`);
  }
  if (second) fail(startOf(second), 'a second YAML document starts here. Keep one manifest to a file.');
  let aliases = 0;
  yaml.visit(document, {
    Alias(_key, alias) {
      aliases++;
      if (aliases > MAX_ALIASES) fail(startOf(alias), `has more than the limit of ${MAX_ALIASES} aliases.`);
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
    let typed: unknown;
    return {
      file,
      data,
      typed: () => (typed ??= withTypes(document, isJson)),
      lineOf: (path) => lines.linePos(offsetOf(document, document.contents, path) ?? 0).line,
    };
  } catch (error) {
    throw syntaxError(
      file,
      `its aliases cannot be expanded (the limit is ${MAX_ALIASES}): ${withoutExcerpt(messageOf(error))}. Quote a value that starts with *.`,
    );
  }
}
