import fc from 'fast-check';
import { expect, it } from 'vitest';
import { tryLogin } from '../../../lib/access/selectors/login.ts';
import { compilePattern, sizeOfPattern } from '../../../lib/access/selectors/pattern.ts';
import { MAX_DEPTH, MAX_LENGTH, type Product } from '../../../lib/access/selectors/syntax.ts';
import {
  claimSets,
  loadingFaultOf,
  MAPPINGS,
  mutated,
  ROUNDS,
  SEED,
  selectors,
} from '../../acl/selector-generators.ts';

const runs = { seed: SEED, numRuns: 500 * ROUNDS };
const method = { type: 'jwt', config: MAPPINGS };

const verdictOn = (selector: string, claims: Record<string, unknown>, product: Product = 'nomad') =>
  tryLogin(product, { ...method, bindingRules: [{ selector, bindType: 'role', bindName: 'a' }] }, claims)
    .rules[0];

const patterns = fc
  .array(
    fc.constantFrom(
      ...String.raw`a b . ( ( ) ) (?: (?i) | * + ? [ ] ^ - \ \Q \E \pL [:alpha:] { } {9} {2,30} {7,}`.split(
        ' ',
      ),
    ),
    { maxLength: 14 },
  )
  .map((pieces) => pieces.join(''));

it.each([
  ['arbitrary text', fc.string({ unit: 'binary' })],
  ['printable text', fc.string({ size: 'medium' })],
  ['selectors', selectors],
  ['selectors with slips', mutated(selectors)],
  ['patterns', patterns.map((pattern) => `value.team matches \`${pattern}\``)],
])('refuses %s at a place in them, or else evaluates them', (_what, texts) => {
  const property = fc.property(
    texts,
    fc.constantFrom('nomad', 'consul'),
    claimSets,
    (text, product, claims) => {
      const fault = loadingFaultOf(text, product);
      if (fault) return fault.at >= 0 && fault.at <= text.length;
      // Of what is loaded, only a position past the end of a list can fail.
      return /^$|^this login has no .*\["\d+"\]/.test(verdictOn(text, claims, product).fault ?? '');
    },
  );
  fc.assert(property, runs);
});

it('knows the size of a pattern before compiling it', () => {
  const property = fc.property(patterns, (text) => {
    if (loadingFaultOf(`value.team matches \`${text}\``)) return true;
    return compilePattern({ at: 0, text }).programSize() <= 3 * sizeOfPattern(text) + 3;
  });
  fc.assert(property, runs);
});

const nested = (depth: number) => `${'('.repeat(depth)}a in list.groups${')'.repeat(depth)}`;
const filled = (piece: string, end = '') => piece.repeat(Math.floor((MAX_LENGTH - 40) / piece.length)) + end;

it.each([
  ['the deepest nesting', nested(MAX_DEPTH)],
  ['the longest text', 'a in list.groups'.padEnd(MAX_LENGTH)],
  ['a long chain of `not`', filled('not ', 'a in list.groups')],
  ['a long chain of `or`', filled('a in list.groups or ', 'a in list.groups')],
])('takes %s', (_what, text) => {
  expect(loadingFaultOf(text)).toBeUndefined();
  expect(verdictOn(text, { groups: ['a'] }).matches).toBe(true);
});

it.each([
  ['one level more', nested(MAX_DEPTH + 1), /limit of 5/],
  ['only brackets', filled('('), /limit of 5/],
  ['only loops', filled('any list.groups as g { '), /limit of 5/],
  ['one character more', 'a in list.groups'.padEnd(MAX_LENGTH + 1), /limit of 16384/],
  ['ten million characters', '('.repeat(1e7), /limit of 16384/],
  ['a pattern that is vast written out', `value.team matches "(${filled('a')}){1000}"`, /limit of 16384/],
  [
    'patterns that are so together',
    filled('value.team matches "a{1000}" or ', 'a in list.groups'),
    /limit of 16384/,
  ],
  ['vast ranges in any case', `value.team matches "(?i)${'[B-😀]'.repeat(100)}"`, /limit of 16384/],
  ['a count behind flags', `value.team matches "(${'a'.repeat(99)})*(?i){1000}"`, /limit of 16384/],
  ['a deep pattern', `value.team matches "${'('.repeat(4000)}${')'.repeat(4000)}"`, /nests too deeply/],
])('refuses %s', (_what, text, message) => {
  expect(loadingFaultOf(text)?.message).toMatch(message);
});

it('answers for a pattern on which backtracking would never end', () => {
  expect(verdictOn('value.team matches "^(a+)+$"', { team: `${'a'.repeat(10_000)}!` }).matches).toBe(false);
});

it.each([
  [
    'loops',
    `${'all list.groups as g { '.repeat(5)}g != a${' }'.repeat(5)}`,
    { groups: Array(1000).fill('b') },
  ],
  ['a pattern', 'value.team matches "(a?){1000}b"', { team: 'a'.repeat(1e6) }],
])('gives up on %s that would take too long, and does not call that no match', (_what, selector, claims) => {
  expect(() => verdictOn(selector, claims)).toThrow(/more than 20000000 steps/);
});
