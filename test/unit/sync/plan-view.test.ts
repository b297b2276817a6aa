import { expect, it } from 'vitest';
import { renderOutcome, renderPlan } from '../../../cli/views/plan.ts';
import { Sensitive } from '../../../lib/core/sensitive.ts';
import { reportSchema } from '../../../lib/reconcile/result.ts';

const reportOf = (changes: object[], failures: object[] = []): any => ({
  changes: changes.map((change) => ({
    cluster: 'apps',
    kind: 'policy',
    name: 'a',
    action: 'update',
    outcome: 'planned',
    fields: [],
    ...change,
  })),
  warnings: [],
  failures,
});
const failure = { subject: 'apps', code: 'denied', message: 'No.' };
const lines = (count: number, prefix = 'line') =>
  Array.from({ length: count }, (_, index) => `${prefix} ${index}\n`).join('');
const viewOf = (before: unknown, after: unknown) =>
  renderPlan(reportOf([{ fields: [{ field: 'rules', before, after }] }]));

it('S1: shows each field, the changed lines of rules and masks, the same after a trip through JSON', () => {
  const secret = new Sensitive('canary');
  const report = reportOf(
    [
      { fields: [{ field: 'rules', before: lines(9), after: lines(9).replace('line 6', 'edited') }] },
      {
        kind: 'auth method',
        fields: [
          { field: 'maxTokenTtl', before: '1h', after: '8h' },
          { field: 'config.oidcClientSecret', before: secret, after: secret },
          { field: 'config.oidcScopes', before: ['email'], after: undefined },
        ],
      },
      { kind: 'host volume', action: 'create', fields: [{ field: 'parameters.uid', after: 0 }] },
      { kind: 'role', action: 'delete', outcome: 'blocked', blocked: 'It is still used.' },
    ],
    [failure],
  );
  expect(renderPlan(report)).toBe(`~ apps: policy a
    ~ rules:
          ... 4 unchanged lines
          line 4
          line 5
        - line 6
        + edited
          line 7
          line 8

~ apps: auth method a
    ~ maxTokenTtl: "1h" -> "8h"
    ~ config.oidcClientSecret: (sensitive) -> (sensitive)
    - config.oidcScopes: ["email"]

+ apps: host volume a
    + parameters.uid: 0

- apps: role a
    ! Blocked: It is still used.

Plan: 1 to create, 2 to update, 0 to delete, 1 blocked.`);
  expect(renderPlan(reportSchema.parse(JSON.parse(JSON.stringify(report))))).toBe(renderPlan(report));
});

it('never says "No changes" of a cluster that it could not read', () => {
  expect(renderPlan(reportOf([]))).toBe('No changes.');
  expect(renderPlan(reportOf([], [failure]))).toBe('The plan is incomplete, because of 1 error.');
});

it('shows what cannot be seen: control characters and a final line break', () => {
  expect(viewOf('a\r\n\u001B[2Kb\n', 'a\nb\n')).toContain('- a\\x0d\n        - \\x1b[2Kb');
  expect(viewOf('a\n', 'a\u202Eb\u061C\n')).toContain('+ a\\u202eb\\u061c');
  expect(viewOf('a', 'a\n')).toContain('only the final line break differs');
});

it('shows rules that were rewritten from end to end as replaced', () => {
  expect(viewOf(lines(20_000), lines(20_000, 'other')).match(/^ +[+-] /gm)).toHaveLength(40_000);
});

it('sums up what was applied, and names what was skipped', () => {
  const outcomes = ['applied', 'failed', 'skipped'].map((outcome) => ({ outcome, name: outcome }));
  expect(renderOutcome(reportOf(outcomes))).toMatch(
    /Skipped apps: policy skipped.*\nApplied: 0 created, 1 updated, 0 deleted, 1 failed, 1 skipped\.$/,
  );
});
