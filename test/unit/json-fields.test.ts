import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { fieldsAsText, withFields } from '../../lib/values/json-fields.ts';

test('a value that is nested 15,000 deep is read, and kept beside a new field', () => {
  const deep = `${'['.repeat(15_000)}"]"${']'.repeat(15_000)}`;
  const secret = new Sensitive(`{"deep":${deep},"token":"old"}`);

  expect(fieldsAsText(secret)?.get('deep')?.reveal()).toBe(deep);
  expect(withFields(secret, { token: 'new' }).reveal()).toBe(`{"deep":${deep},"token":"new"}`);
});

test('D2: any JSON under a key is read as it was written, and outlasts an edit of another key', () => {
  const isKept = fc.property(fc.jsonValue(), fc.jsonValue(), (nested, other) => {
    const secret = new Sensitive(JSON.stringify({ nested: [nested], other }));
    expect(fieldsAsText(secret)?.get('nested')?.reveal()).toBe(JSON.stringify([nested]));
    const edited = withFields(secret, { other: undefined, added: 'x' });
    expect(edited.reveal().replace('"added": ', '"added":')).toBe(
      JSON.stringify({ nested: [nested], added: 'x' }),
    );
  });
  fc.assert(isKept, { seed: 1 });
});
