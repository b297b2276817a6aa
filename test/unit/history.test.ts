import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { historyOf } from '../../lib/reconcile/history.ts';

const changeOf = (...fields: any[]) =>
  ({ cluster: 'apps', kind: 'policy', name: 'p', action: 'update', fields }) as const;
const recordOf = (...fields: any[]) => historyOf([changeOf(...fields)])[0][0];

test('S1: neither a secret nor a pasted token is kept', () => {
  const token = randomUUID();
  const record = recordOf({ field: 'description', before: [`use ${token}`], after: new Sensitive('canary') });
  expect(record).toMatchObject({
    widens: false,
    fields: [{ before: [`use ${token.slice(0, 8)}...`], after: '(sensitive)' }],
  });
});

test('a long value is cut to where it differs', () => {
  const filler = '# 🙂\n'.repeat(20_000);
  const [before, after] = ['read', 'write'].map((level) => `${filler}policy = "${level}"${filler}`);
  expect(recordOf({ field: 'rules', before, after })).toMatchObject({
    truncated: true,
    fields: [{ before: expect.stringContaining('"read"'), after: expect.stringContaining('"write"') }],
  });
});

test("any ten events fit EventBridge's 256 KB, and keep every change and what widens access", () => {
  const many = Array.from({ length: 3000 }, (_, index) => ({
    field: `items.${index}`,
    after: 'é'.repeat(index),
  }));
  const widening = {
    field: 'rules',
    before: '\0'.repeat(1e5),
    after: '\x01'.repeat(1e5),
    widens: true,
    gains: many.map(({ after }) => after),
  };
  const changes = [changeOf(...many, widening), ...many.map((field) => changeOf(field))];
  const lists = historyOf(changes);
  expect(Math.max(...lists.map((list) => Buffer.byteLength(JSON.stringify(list))))).toBeLessThan(25_000);
  expect(lists.flat()).toHaveLength(changes.length);
  expect(lists[0][0]).toMatchObject({ widens: true, truncated: true });
  expect(lists[0][0].fields[0]).toMatchObject({ field: 'rules', widens: true });
});
