import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { LANGUAGES } from '../../../lib/access/policies/languages.ts';
import { MAX_DEPTH, MAX_LENGTH } from '../../../lib/access/policies/syntax.ts';
import { asHcl, asJson, blocksOf, rulesOf } from '../../access/policies.ts';

const options = {
  seed: Number(process.env.STEWARD_SEED ?? 1),
  numRuns: Number(process.env.STEWARD_RUNS ?? 1500),
};
const PIECES =
  String.raw`{ } [ ] " \ \x \u \U \777 ${'${'} = : , # // /* */ <<A A null 1e __proto__ constructor variables path policy`.split(
    ' ',
  );
const piece = fc.oneof(
  fc.constantFrom(...PIECES, '\n', ' ', ''),
  fc.string({ unit: 'binary', maxLength: 2 }),
);

describe.each(['nomad', 'consul'] as const)("%s's rules", (product) => {
  const parse = (text: string) => LANGUAGES[product].parse(text);

  it('mean the same in HCL and in JSON', () => {
    const property = fc.property(blocksOf(product), (blocks) => {
      expect(parse(asHcl(blocks)).findings).toEqual([]);
      expect(parse(asJson(blocks))).toEqual(parse(asHcl(blocks)));
    });
    fc.assert(property, { ...options, numRuns: 200 });
  });

  it('never throw, whatever the text, and each finding has a line of it', () => {
    const mutated = fc
      .tuple(rulesOf(product), fc.array(fc.tuple(fc.nat(), fc.nat(4), piece), { minLength: 1, maxLength: 4 }))
      .map(([rules, edits]) =>
        edits.reduce(
          (text, [at, cut, put]) =>
            text.slice(0, at % (text.length + 1)) + put + text.slice((at % (text.length + 1)) + cut),
          rules,
        ),
      );
    const arbitrary = fc.oneof(
      mutated,
      mutated,
      fc.string({ unit: 'binary' }),
      fc.array(piece).map((all) => all.join('')),
    );
    const property = fc.property(arbitrary, (text) =>
      parse(text).findings.every(({ line }) => line >= 1 && line <= text.split('\n').length),
    );
    fc.assert(property, options);
  });

  it.each(['a {', 'a = [{', 'a ', '{"a":', '{"a":['])(
    'are refused where %j nests past the limit',
    (opening) => {
      expect(parse(`${opening.repeat(200_000)}{`).findings).toMatchObject([
        { severity: 'refused', message: expect.stringContaining(`limit of ${MAX_DEPTH} levels`) },
      ]);
    },
  );

  it('are refused past the limit of size', () => {
    expect(parse(' '.repeat(MAX_LENGTH + 1)).findings[0]?.message).toContain(
      `limit of ${MAX_LENGTH} characters`,
    );
  });

  // Each would outlast the test's time limit, if it were read again from each of its characters.
  it.each(['"', '"${', '"\\x41', '/*', '#', 'a = <<A\n', 'a', '1', '\n'])(
    'are read once, with %j repeated',
    (text) => {
      expect(parse(`${text.repeat(300_000)}\n}`).findings).toMatchObject([{ severity: 'refused' }]);
    },
  );
});
