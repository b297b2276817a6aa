import { StewardError } from '../errors.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { selectTokens } from '../manifest/selection.ts';
import { rotateEach, type RotateOptions } from '../tokens/rotate-each.ts';
import { withRun } from './command-run.ts';
import { present, type Globals } from './terminal.ts';
import { renderWork } from './token-view.ts';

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
    present(globals, await rotateEach(run, tokens, options), renderWork);
  });
}
