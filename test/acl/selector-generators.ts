// Selectors and claims for property tests. Unit tests use them too, so nothing here may load an agent.
import fc from 'fast-check';
import { checkSelector } from '../../lib/access/selectors/check.ts';
import { fullIdentityOf } from '../../lib/access/selectors/identity.ts';
import { parseSelector } from '../../lib/access/selectors/parse.ts';
import { SelectorError, type Product } from '../../lib/access/selectors/syntax.ts';

/** For a longer run, or another one. */
export const ROUNDS = Number(process.env.STEWARD_SELECTOR_ROUNDS ?? 1);
export const SEED = Number(process.env.STEWARD_SELECTOR_SEED ?? 1);

export const MAPPINGS = {
  claimMappings: { team: 'team', '/org/unit': 'unit', 'on-call': 'on-call', level: 'level' },
  listClaimMappings: { groups: 'groups', '/org/roles': 'roles' },
};

/** Any other error is a crash. */
export function faultOf(work: () => unknown): SelectorError | undefined {
  try {
    return void work();
  } catch (error) {
    if (error instanceof SelectorError) return error;
    throw error;
  }
}

/** Why a method with `MAPPINGS` would not load with this selector. */
export const loadingFaultOf = (selector: string, product: Product = 'nomad') =>
  faultOf(() =>
    checkSelector(
      parseSelector(selector, product),
      fullIdentityOf({ type: 'jwt', config: MAPPINGS }),
      product,
    ),
  );

/** The servers parse these, and nobody means them. */
export const REFUSED_ON_PURPOSE = /has nothing before it|are not UTF-8|limit of 5/;

const one = fc.constantFrom;
const joined = (...parts: (fc.Arbitrary<string> | string)[]) =>
  fc
    .tuple(...parts.map((part) => (typeof part === 'string' ? fc.constant(part) : part)))
    .map((all) => all.join(''));
const mostly = <T>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<T>, weight = 8) =>
  fc.oneof({ arbitrary: usual, weight }, rare);

const word = mostly(
  one('ops', 'web', 'dev', 'ops-eu'),
  one(
    '',
    'Ops',
    'all',
    'in',
    'a.b',
    'a/b',
    '/ops',
    '/a-b/c~1',
    '/a@b',
    '7',
    '-1.5',
    'true',
    'é😀',
    'a b',
    'a\nb',
    'K',
  ),
  2,
);

const escaped = (text: string) =>
  [...Buffer.from(text)].map((byte) => `\\x${byte.toString(16).padStart(2, '0')}`);
const spellingsOf = (text: string) =>
  one(
    JSON.stringify(text),
    `\`${text}\``,
    `"${escaped(text).join('')}"`,
    /^([a-z][\w./]*|-?[\d.]+)$/i.test(text) ? text : JSON.stringify(text),
  );
const literal = word.chain(spellingsOf);

/** With what RE2 and JavaScript read differently, and what RE2 refuses. */
const patternPiece = mostly(
  one(
    'ops',
    'e',
    '.',
    '.*',
    '^',
    '$',
    '|',
    '[a-e]',
    '[^o]+',
    '(w|d)e',
    String.raw`\w{3}`,
    '-?',
    String.raw`\b`,
    '/',
  ),
  one(
    ...String.raw`(?i) (?s) (?m) (?U) \pL \p{Greek} \PL \z \A \d \s [[:upper:]] \Qa.b\E \x{1F600} k (?P<n>o) {2} {,2} (?=o) \1 ( [ a** \Z \C \e []a]`.split(
      ' ',
    ),
  ),
  2,
);
const pattern = fc
  .array(patternPiece, { minLength: 1, maxLength: 3 })
  .chain((pieces) => one(JSON.stringify(pieces.join('')), `\`${pieces.join('')}\``));

const _ = mostly(fc.constant(' '), one('  ', '\t', '\n', ' \r\n'), 20);
const gap = one('', ' ');
const not = mostly(fc.constant(''), joined('not', _), 2);

const textField = mostly(
  one('value.team', 'value.unit', 'value["on-call"]', 'value.level'),
  one(
    'value[ `team` ]',
    '"/value/team"',
    '"/value/on-call"',
    'list.groups.0',
    'list.roles["1"]',
    'value.typo',
  ),
  3,
);
const listField = mostly(
  one('list.groups', 'list.roles'),
  one('"/list/groups"', 'list["roles"]', 'list.typo'),
);
const oddField = one('list', 'value', 'typo', 'value.team.x', 'list.typo.x', 'Value.team', '""');

const search = (field: fc.Arbitrary<string>, text = literal) =>
  fc.oneof(joined(text, _, not, 'in', _, field), joined(field, _, not, 'contains', _, text));
const emptiness = (field: fc.Arbitrary<string>) =>
  joined(field, _, 'is', _, not, mostly(one('empty'), one('nil')));
const equality = (field: fc.Arbitrary<string>, text = literal) =>
  joined(field, gap, one('==', '!='), gap, text);
const matching = (field: fc.Arbitrary<string>) => joined(field, _, not, 'matches', _, pattern);
const anyTest = (field: fc.Arbitrary<string>) =>
  fc.oneof(equality(field), search(field), matching(field), emptiness(field));

const comparison = mostly(
  fc.oneof(
    anyTest(textField),
    anyTest(textField),
    search(listField),
    search(listField),
    emptiness(listField),
  ),
  fc.oneof(
    anyTest(oddField),
    anyTest(listField),
    search(one('value', 'list'), one('team', 'groups', 'typo')),
  ),
);

const kind = one('any ', 'all ');
const loopOver = (inner: fc.Arbitrary<string>) =>
  fc.oneof(
    joined(kind, listField, ' as ', one('g', '_, g', 'i,g'), gap, '{', gap, anyTest(one('g')), ' }'),
    joined(kind, listField, ' as g { ', anyTest(one('g')), one(' and (', ' or ('), inner, ') }'),
    joined(
      kind,
      listField,
      ' as ',
      one('i, _', 'i , g'),
      ' { ',
      equality(one('i'), one('0', '1', 'ops')),
      ' }',
    ),
    joined(kind, listField, ' as value { ', equality(one('value')), ' }'),
    // A map has no order, so no turn of these may fail.
    joined(kind, one('value', 'list'), ' as k { ', equality(one('k'), one('team', 'groups')), ' }'),
    joined(kind, 'value as k, v { ', equality(one('v')), ' }'),
    joined(kind, 'list as _, v { ', kind, 'v as g { ', equality(one('g')), ' } }'),
  );

function expression(depth: number): fc.Arbitrary<string> {
  if (depth === 0) return comparison;
  const inner = expression(depth - 1);
  const operand = joined(
    not,
    mostly(fc.constant(''), not),
    mostly(comparison, joined('(', gap, inner, gap, ')'), 3),
  );
  const join = joined(_, one('and', 'or'), _);
  const loop = loopOver(inner);
  return fc.oneof(
    operand,
    joined(operand, join, operand),
    joined(operand, join, operand, join, operand),
    mostly(loop, joined(operand, ' or ', loop), 3),
  );
}

/** Selectors that follow the grammar. Some name what is not mapped, or use an operator that does not fit. */
export const selectors = expression(2);

const insertion = one(
  ...' "`\'\\()[]{}.,-_/=!0aé\n'.split(''),
  ' and ',
  ' or ',
  'not ',
  ' in ',
  ' as ',
  'any ',
  '',
);

/** The same after a slip of the hand or two. */
export const mutated = (texts: fc.Arbitrary<string>) =>
  fc
    .tuple(texts, fc.array(fc.tuple(fc.nat(), fc.nat(3), insertion), { minLength: 1, maxLength: 2 }))
    .map(([text, edits]) => {
      const characters = Array.from(text);
      for (const [at, removed, inserted] of edits)
        characters.splice(at % (characters.length + 1), removed, inserted);
      return characters.join('');
    });

const scalar = mostly<unknown>(word, one(7, 7.9, -1.5, 1e15, true, false, null));
const text = mostly(scalar, one([], ['ops'], {}), 60);
const list = mostly<unknown>(
  fc.array(mostly<unknown>(word, one(7, true)), { maxLength: 4 }),
  mostly<unknown>(scalar, one([null], [['a']], {}), 4),
);
const usually = <T>(claim: fc.Arbitrary<T>) => fc.option(claim, { freq: 5, nil: undefined });

/** Claims for `MAPPINGS`. Some are missing, and a few are of a type that fails the login. */
export const claimSets = fc
  .record({
    team: usually(text),
    level: usually(text),
    'on-call': usually(text),
    groups: usually(list),
    org: usually(fc.record({ unit: usually(text), roles: usually(list) })),
  })
  .map((claims): Record<string, unknown> => JSON.parse(JSON.stringify(claims)));
