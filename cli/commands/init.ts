import { tokenInEnvironment } from '../../lib/manifest/environment.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { initialise } from '../../lib/tokens/credential/init.ts';
import { withRun } from '../run/command-run.ts';
import { checkIfRebuilt } from '../run/rebuilt-cluster.ts';
import { stopGracefully } from '../run/signals.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function init(
  globals: Globals,
  name: string,
  {
    bootstrap = false,
    acceptEmpty = [],
    overwrite,
  }: { bootstrap?: boolean; acceptEmpty?: string[]; overwrite?: boolean },
): Promise<void> {
  const summary = await withRun(globals, async (run) => {
    const cluster = selectCluster(run.manifest, name);
    const token = tokenInEnvironment(process.env, cluster.type);
    await checkIfRebuilt(run, cluster, { bootstrap, token, acceptEmpty });
    stopGracefully(run);
    return initialise(run, cluster, {
      bootstrap,
      overwrite,
      token,
    });
  });
  present(globals, summary, ({ minted, secretArn }) =>
    [
      `Steward's credential for ${name} ${minted ? 'is now' : 'was already'} in ${secretArn}.`,
      `To act as it: steward exec ${name}/credential -- COMMAND`,
    ].join('\n'),
  );
}
