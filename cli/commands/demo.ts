import type { DemoContext } from '../demo/context.ts';
import { showLogins } from '../demo/logins.ts';
import { showMovingIn } from '../demo/moving-in.ts';
import { startPlayground } from '../demo/playground.ts';
import { showRestore } from '../demo/restore.ts';
import { showTokens } from '../demo/tokens.ts';
import { showVolumes } from '../demo/volumes.ts';
import { log, paint, present, type Globals } from '../views/terminal.ts';

const SECTIONS = {
  Tokens: showTokens,
  'Moving in': showMovingIn,
  Logins: showLogins,
  Volumes: showVolumes,
  'A restore': showRestore,
};

export async function demo(globals: Globals): Promise<void> {
  const print = (line: string): void =>
    globals.json ? log.info(line) : void process.stdout.write(`${line}\n`);
  const seen: string[] = [];
  const playground = await startPlayground(log);
  const context: DemoContext = {
    ...playground,
    say: print,
    show(text) {
      seen.push(text);
      print(`  ${paint('green', '✓')} ${text}`);
    },
  };
  try {
    for (const [title, showSection] of Object.entries(SECTIONS)) {
      print(`\n${paint('bold', title)}`);
      await showSection(context);
    }
  } finally {
    await playground.stop();
  }
  const events = playground.aws.events.map(({ DetailType }) => DetailType);
  present(globals, { seen, events, failures: [] }, () =>
    [
      `\nEvents published: ${[...new Set(events)].join(', ')}.`,
      'To try it yourself, run `steward sandbox`.',
    ].join('\n'),
  );
}
