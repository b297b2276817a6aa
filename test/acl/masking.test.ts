import { describe, expect, it } from 'vitest';
import { importAcl } from '../../lib/sync/import.ts';
import { cliIn, startRun } from '../support/steward.ts';
import { api, aws, expectQuiet, manifestWith, plan, putSecret, sync, useCluster } from './cluster.ts';

describe.each([
  ['nomad', (name: string) => `namespace "${name}" { policy = "read" }`],
  ['consul', (name: string) => `key "${name}" { policy = "read" }`],
] as const)('%s', (product, rulesFor) => {
  useCluster(product);

  it('S1: rules that came from a secret stay masked once the manifest gives others, and in an import', async () => {
    putSecret('rules', rulesFor('canary'));
    const fromSecret = { policies: { a: { description: 'Reads', rules: { secret: 'rules' } } } };
    await sync(fromSecret);
    await expectQuiet(fromSecret);
    const run = startRun(manifestWith({}), { aws });
    expect((await importAcl(run, run.manifest.clusters[0])).policies).toEqual({
      a: { description: 'Reads', rules: { secret: 'prod/apps/policies/a', field: 'rules' } },
    });

    const literal = (name: string) => ({ policies: { a: { rules: rulesFor(name) } } });
    expect(JSON.stringify(await sync(literal('first')))).not.toContain('canary');
    expect((await plan(literal('second'))).changes[0].fields).toMatchObject([
      { field: 'rules', before: rulesFor('first'), after: rulesFor('second'), widens: true },
    ]);
  });
});

describe('text from a cluster', () => {
  useCluster('consul');

  it("an escape character in an owner's mark reaches the terminal as text", async () => {
    await api('PUT', 'acl/policy', { Name: 'a', Description: '[steward/1 \u001B[2J\u001B[8m\u009B/x]' });
    const steward = cliIn({ 'steward.yaml': manifestWith({ policies: { a: { rules: '' } } }) });
    for (const command of ['plan', 'import']) {
      const { stdout, stderr } = await steward(command);
      expect(stderr).toContain('\\x1b[2J\\x1b[8m\\x9b/x');
      expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
    }
  });
});
