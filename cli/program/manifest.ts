import { exitsWith } from './exit-codes.ts';
import {
  adopt,
  cluster,
  create,
  detailedExitcode,
  examples,
  force,
  format,
  only,
  prune,
  remote,
  yes,
} from './options.ts';
import { program } from './root.ts';

/** `apply` makes the plan that `plan` shows, so the same options shape both. */
const planningCommand = (name: string) =>
  program
    .command(name)
    .addOption(only)
    .addOption(cluster)
    .addOption(prune)
    .addOption(adopt)
    .addOption(create)
    .addOption(remote);

export function addManifestCommands(): void {
  program
    .command('validate')
    .description('check the manifest, offline')
    .addHelpText('after', examples('steward -f prod.yaml validate'))
    .action(async () => (await import('../commands/validate.ts')).validate(program.opts()));

  exitsWith(planningCommand('plan'), {
    1: 'a change is blocked, or something failed',
    2: 'with --detailed-exitcode, there are changes',
  })
    .description('show what apply would change')
    .addOption(format)
    .addOption(detailedExitcode)
    .addHelpText('after', examples('steward plan', 'steward plan --only acl --prune --detailed-exitcode'))
    .action(async (options) => (await import('../commands/plan.ts')).plan(program.opts(), options));

  exitsWith(program.command('diff'), { 2: 'with --detailed-exitcode, there are changes' })
    .description('show what changes from another manifest to this one, offline')
    .argument('<base>', 'the manifest as it was')
    .option('--prune', 'show what a prune would delete, too')
    .addOption(format)
    .addOption(detailedExitcode)
    .addHelpText(
      'after',
      examples('steward diff ../main/steward.yaml', 'steward diff base.yaml --format markdown'),
    )
    .action(async (base, options) =>
      (await import('../commands/diff.ts')).diff(program.opts(), base, options),
    );

  planningCommand('apply')
    .description('make the changes that plan shows: ACL objects, then tokens, then volumes')
    .addOption(force)
    .addOption(yes)
    .addHelpText('after', examples('steward apply --create', 'steward apply --yes --cluster apps --remote'))
    .action(async (options) => (await import('../commands/apply.ts')).apply(program.opts(), options));

  exitsWith(program.command('status'), {
    0: 'all is healthy',
    1: 'something is unhealthy, or could not be checked',
  })
    .description("show each token's state, and what to do about it; exits with 1 if one is unhealthy")
    .option('--all', 'also credentials, certificates, volumes and drift, which then count too')
    .addOption(cluster)
    .addOption(remote)
    .addHelpText('after', examples('steward status', 'steward status --all --remote --name prod'))
    .action(async (options) => (await import('../commands/status.ts')).status(program.opts(), options));

  program
    .command('import')
    .description('print a manifest of what a cluster holds now')
    .addOption(cluster)
    .option('--tokens', 'also declare hand-made tokens, delivered to each Nomad variable that holds one')
    .option('--secrets <prefix>', 'and to each secret that does, of those whose names start with this')
    .addHelpText(
      'after',
      examples(
        'NOMAD_ADDR=https://nomad.internal:4646 steward import > imported.yaml',
        'steward import --tokens --secrets terraform/',
      ),
    )
    .action(async (options) =>
      (await import('../commands/import.ts')).importManifest(program.opts(), options),
    );
}
