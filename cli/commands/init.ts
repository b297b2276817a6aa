import { tokenInEnvironment } from '../../lib/manifest/environment.ts';
import { selectCluster } from '../../lib/manifest/selection.ts';
import { initialise } from '../../lib/tokens/credential/init.ts';
import { withRun } from '../run/command-run.ts';
import { stopGracefully } from '../run/signals.ts';
import { present, type Globals } from '../views/terminal.ts';

export async function init(
  globals: Globals,
  name: string,
  { bootstrap = false, overwrite }: { bootstrap?: boolean; overwrite?: boolean },
): Promise<void> {
  const summary = await withRun(globals, (run) => {
    const cluster = selectCluster(run.manifest, name);
    stopGracefully(run);
    return initialise(run, cluster, {
      bootstrap,
      overwrite,
      token: tokenInEnvironment(process.env, cluster.type),
    });
  });
  present(globals, summary, ({ minted, secretArn }) =>
    [
      `Steward's credential for ${name} ${minted ? 'is now' : 'was already'} in ${secretArn}.`,
      `To act as it: steward exec ${name}/credential -- COMMAND`,
    ].join('\n'),
  );
}
