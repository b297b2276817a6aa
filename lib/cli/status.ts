import { runSweep, type SweepFlags } from './sweep.ts';
import { present, type Globals } from './terminal.ts';
import { renderStatus } from './token-view.ts';

export async function status(globals: Globals, flags: SweepFlags): Promise<void> {
  const { tokens, warnings, failures } = await runSweep(globals, flags, true);
  if (tokens.some(({ healthy }) => !healthy)) process.exitCode = 1;
  present(globals, { tokens, warnings, failures }, () => renderStatus(tokens, Date.now()));
}
