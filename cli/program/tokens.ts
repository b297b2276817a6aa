import { Option } from '@commander-js/extra-typings';
import { exitsWith } from './exit-codes.ts';
import { cluster, create, DASHES, examples, force, overwrite, remote } from './options.ts';
import { program } from './root.ts';

export function addTokenCommands(): void {
  program
    .command('rotate')
    .description('rotate tokens now, and wait until the new ones are current')
    .argument('[cluster/token...]', 'the tokens to rotate')
    .option('--all', 'every token of the manifest')
    .addOption(create)
    .option('--revoke-old', 'revoke the old token at once, as after a leak')
    .addOption(remote)
    .addOption(force)
    .addOption(overwrite)
    .option('-y, --yes', 'do not ask before revoking every token')
    .addHelpText('after', examples('steward rotate --all --create', 'steward rotate apps/ci --revoke-old'))
    .action(async (ids, options) =>
      (await import('../commands/rotate.ts')).rotate(program.opts(), ids, options),
    );

  program
    .command('sweep')
    .description('revoke tokens that are past their grace, and rotate those that need it')
    .addOption(cluster)
    .addOption(remote)
    .option('--dry-run', 'show what it would do, and change nothing')
    .addOption(force)
    .addHelpText('after', examples('steward sweep --dry-run', 'steward sweep --remote --json'))
    .action(async (options) => (await import('../commands/sweep.ts')).sweep(program.opts(), options));

  exitsWith(program.command('exec'), { N: "the command's own status, once it has run" })
    .description("run a command with a token in Nomad's or Consul's variables")
    .usage('[options] (<cluster/token> | --secret NAME) -- <command...>')
    .argument('[words...]')
    .showHelpAfterError(DASHES)
    .option('--secret <name>', "the name or ARN of the token's secret; needs no manifest")
    .addOption(
      new Option(
        '--type <type>',
        "with --secret, the token's product; by default its cluster is asked",
      ).choices(['nomad', 'consul'] as const),
    )
    .addHelpText(
      'after',
      examples(
        'steward exec apps/ci -- nomad job run shop.hcl',
        'steward exec --secret prod/apps/ci -- nomad status',
      ),
    )
    .action(async (words, options) =>
      (await import('../commands/exec.ts')).exec(program.opts(), words, options),
    );

  exitsWith(program.command('watch'), { 0: 'success, or SIGINT or SIGTERM ended the watch' })
    .description("keep a file on a secret's current token, and run a command after each change")
    .argument('[command...]', 'the command, after --')
    .showHelpAfterError(DASHES)
    .requiredOption('--secret <name>', "the name or ARN of the token's secret")
    .requiredOption('--to <file>', 'the file to write')
    .option('--template <file>', "the file's text, with {{ secret_id }} for the token")
    .option('--mode <octal>', "the file's mode; by default it keeps its own, and a new file gets 600")
    .option('--owner <user>', "the file's owner; by default it keeps its own")
    .option('--group <group>', "the file's group; by default it keeps its own")
    .option('--every <duration>', 'the longest time between two reads', '1m')
    .option('--once', 'read once, and exit')
    .addHelpText(
      'after',
      examples(
        'steward watch --secret prod/mesh/metrics --to /etc/prometheus/token \\',
        '  --group prometheus --mode 640',
        'steward watch --secret prod/mesh/agent --to token.hcl --template token.tpl \\',
        '  -- systemctl reload consul',
      ),
    )
    .action(async (command, options) =>
      (await import('../commands/watch.ts')).watch(program.opts(), command, options),
    );
}
