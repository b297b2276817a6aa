import { StewardError } from '../../lib/core/errors.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { selectTokens } from '../../lib/manifest/selection.ts';
import { rotateTokens, type RotateOptions } from '../../lib/tokens/rotate.ts';
import { withRun } from '../run/command-run.ts';
import { stopGracefully } from '../run/signals.ts';
import { present, type Globals } from '../views/terminal.ts';
import { renderWork } from '../views/tokens.ts';

export async function rotate(
  globals: Globals,
  ids: readonly string[],
  options: RotateOptions & { all?: boolean },
): Promise<void> {
  if (Boolean(options.all) === ids.length > 0) {
    throw new StewardError(
      'usage',
      'Name the tokens to rotate, as CLUSTER/TOKEN, or pass --all, but not both.',
    );
  }
  await withRun(globals, async (run) => {
    const tokens = options.all ? declaredTokens(run.manifest) : selectTokens(run.manifest, ids);
    stopGracefully(run);
    present(globals, await rotateTokens(run, tokens, options), renderWork);
  });
}
