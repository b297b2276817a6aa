import { Option } from '@commander-js/extra-typings';
import { examples, remote } from './options.ts';
import { program } from './root.ts';

const from = new Option('--from <url>', "read s3://BUCKET/FOLDER in place of the cluster's own folder");

export function addSnapshotCommands(): void {
  const snapshot = program.command('snapshot').description("keep a cluster's snapshots in S3");

  snapshot
    .command('save')
    .description('save a snapshot now')
    .argument('<cluster>', 'a cluster that has `snapshots`')
    .addOption(
      new Option('--prune', 'also delete the snapshots that are past `keep`, as the function does').conflicts(
        'remote',
      ),
    )
    .addOption(remote)
    .addHelpText('after', examples('steward snapshot save apps', 'steward snapshot save apps --remote'))
    .action(async (cluster, options) =>
      (await import('../commands/snapshot-save.ts')).saveSnapshotNow(program.opts(), cluster, options),
    );

  snapshot
    .command('list')
    .description('list the snapshots that can be restored, newest first; needs only AWS')
    .argument('<cluster>', 'a cluster that has `snapshots`')
    .addOption(from)
    .addHelpText('after', examples('steward snapshot list apps'))
    .action(async (cluster, options) =>
      (await import('../commands/snapshot-list.ts')).listSnapshots(program.opts(), cluster, options),
    );
}
