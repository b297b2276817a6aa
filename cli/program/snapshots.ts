import { Option } from '@commander-js/extra-typings';
import { acceptEmpty, examples, force, remote, yes } from './options.ts';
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

  snapshot
    .command('verify')
    .description('restore a snapshot into a throwaway server on this machine, and say what it holds')
    .argument('<cluster>', 'a cluster that has `snapshots`')
    .argument('[id]', 'the snapshot; by default the newest')
    .addOption(from)
    .addHelpText('after', examples('steward snapshot verify apps'))
    .action(async (cluster, id, options) =>
      (await import('../commands/snapshot-verify.ts')).verify(program.opts(), cluster, id, options),
    );

  snapshot
    .command('restore')
    .description(
      "put a cluster back to a snapshot, then mend its credential, the manifest's objects and its tokens",
    )
    .argument('<cluster>', 'a cluster that has `snapshots`')
    .argument('[id]', 'the snapshot; by default that of an unfinished restore, or else the newest')
    .addOption(from)
    .option('--moved', 'trust servers that are at a new address, or were rebuilt behind --via')
    .addOption(acceptEmpty)
    .option('--again', 'send the snapshot even if an unfinished restore already has')
    .addOption(force)
    .addOption(yes)
    .addHelpText(
      'after',
      examples('steward snapshot restore apps', 'steward snapshot restore apps 20261230-011322-123'),
    )
    .action(async (cluster, id, options) =>
      (await import('../commands/snapshot-restore.ts')).restoreSnapshot(program.opts(), cluster, id, options),
    );
}
