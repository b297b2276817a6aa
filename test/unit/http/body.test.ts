import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readInPieces } from '../../../lib/clients/http/body.ts';

const awkwardText = fc.string({ unit: fc.constantFrom('"', '\\', ',', '[', ']', '{', '}', 'é', '𝄞', '\n') });
const list = fc.array(
  fc.oneof(awkwardText, fc.dictionary(awkwardText, fc.array(awkwardText)), fc.jsonValue()),
);

test('the pieces of a list hold its items, wherever its chunks end', () =>
  fc.assert(
    fc.asyncProperty(list, fc.integer({ min: 1, max: 40 }), fc.nat(2), async (items, size, indent) => {
      const bytes = Buffer.from(JSON.stringify(items, null, indent));
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
        bytes.subarray(index * size, (index + 1) * size),
      );
      const pieces = await Readable.from(readInPieces(Readable.from(chunks))).toArray();

      expect(pieces.flatMap((piece) => JSON.parse(piece))).toEqual(JSON.parse(bytes.toString()));
    }),
    { seed: 1, numRuns: 200 },
  ));
