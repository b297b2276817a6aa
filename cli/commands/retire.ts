import { selectCluster } from '../../lib/manifest/selection.ts';
import { checkRetirement, retire as perform, type RetireAction } from '../../lib/tokens/migration/retire.ts';
import { withRun } from '../run/command-run.ts';
import { stopGracefully } from '../run/signals.ts';
import { exportedTokens, manifestOrEnvironment } from '../run/source.ts';
import { confirm, requireTerminal } from '../views/confirm.ts';
import { log, present, printable, type Globals } from '../views/terminal.ts';

const WORDS: Record<RetireAction, { question: string; done: string }> = {
  retire: { question: 'Take their rights away? --undo gives them back.', done: 'retired' },
  undo: { question: 'Give their rights back?', done: 'restored' },
  delete: { question: 'Delete them? This cannot be undone.', done: 'deleted' },
};

export async function retire(
  globals: Globals,
  name: string,
  accessors: readonly string[],
  flags: { undo?: boolean; delete?: boolean; yes?: boolean },
): Promise<void> {
  if (!flags.yes) requireTerminal('Pass --yes.');
  const action = (['undo', 'delete'] as const).find((flag) => flags[flag]) ?? 'retire';
  const { question, done } = WORDS[action];

  const summary = await withRun(manifestOrEnvironment(globals), async (run) => {
    const request = {
      cluster: selectCluster(run.manifest, name),
      accessors,
      action,
      exported: exportedTokens(),
    } as const;
    if (!flags.yes) {
      for (const token of await checkRetirement(run, request))
        log.info(printable(`${token.accessor}  ${token.name}  ${token.grants.join(', ')}`));
      await confirm(question);
    }
    stopGracefully(run);
    return perform(run, request);
  });
  present(globals, summary, ({ tokens }) =>
    tokens
      .map((token) => {
        const outcome = action === 'undo' && !token.wasRetired ? 'was not retired' : done;
        return `${outcome}  ${token.accessorId}  ${printable(token.name)}`;
      })
      .join('\n'),
  );
}
