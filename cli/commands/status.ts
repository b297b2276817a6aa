import { present, type Globals } from '../views/terminal.ts';
import { renderStatus } from '../views/tokens.ts';
import { runSweep, type SweepFlags } from './sweep.ts';

export async function status(globals: Globals, flags: SweepFlags): Promise<void> {
  const { tokens, warnings, failures } = await runSweep(globals, flags, true);
  if (tokens.some(({ healthy }) => !healthy)) process.exitCode = 1;
  present(globals, { tokens, warnings, failures }, () => renderStatus(tokens, Date.now()));
}
