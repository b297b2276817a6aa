import { Option } from '@commander-js/extra-typings';
import { exitsWith } from './exit-codes.ts';
import { cluster, DASHES, examples, remote, repeatable, yes } from './options.ts';
import { program, requireNamedFile } from './root.ts';

export function addAccessCommands(): void {
  exitsWith(program.command('login'), { N: "the command's own status, once it has run" })
    .description('get a short token for your AWS role, and run a command with it or print its variables')
    .usage('[options] <cluster/access> [-- <command...>]')
    .argument('<cluster/access>', "an entry of a cluster's `access`")
    .argument('[command...]', 'the command, after --')
    .showHelpAfterError(DASHES)
    .option('--ttl <duration>', "how long it lasts; by default an hour, or the entry's maxTtl if less")
    .option('--reason <text>', "why, for the token's name and the log")
    .option('--account <id>', 'the AWS account that Steward is deployed in, if not your own')
    .addHelpText(
      'after',
      examples(
        'steward login apps/oncall -- nomad job status',
        `eval "$(steward --name prod login mesh/oncall --ttl 15m --reason 'INC-42')"`,
      ),
    )
    .action(async (id, command, options) =>
      (await import('../commands/login.ts')).login(program.opts(), id, command, options),
    );

  program
    .command('logins')
    .description('list who is logged in, by an auth method or with an issued token, and end those logins')
    .addOption(cluster)
    .option('--user <glob>', "only this user's; * stands for any text", repeatable)
    .option('--method <glob>', 'only those of this auth method, or of access/NAME', repeatable)
    .option('--role <glob>', 'only those with this role', repeatable)
    .option('--revoke', 'end those that are listed; needs --user, --method or --role')
    .addOption(yes)
    .addOption(remote)
    .addHelpText('after', examples('steward logins', 'steward logins --user ann@example.com --revoke'))
    .hook('preAction', requireNamedFile)
    .action(async (options) => (await import('../commands/logins.ts')).logins(program.opts(), options));

  exitsWith(program.command('try-login'), {
    0: 'the login gets something',
    1: 'it gets nothing, or something failed',
  })
    .description("show which binding rules a login's claims match, and what they give, offline")
    .argument('<cluster>', 'a cluster of the manifest')
    .argument('<method>', 'one of its auth methods')
    .requiredOption('--claims <file>', 'the claims as JSON, or a JWT')
    .addHelpText('after', examples('steward try-login apps sso --claims alice.json'))
    .action(async (name, method, { claims }) =>
      (await import('../commands/try-login.ts')).tryLogin(program.opts(), name, method, claims),
    );

  program
    .command('who-can')
    .description('list everyone who may do one thing in a cluster, and by which way')
    .argument('<cluster>', 'a cluster of the manifest; without one, nomad or consul')
    .argument('<verb>', "a capability or a level, as a policy has it; or call, for Consul's intentions")
    .argument('<type[/name]>', 'such as namespace/payments, key/app/config or operator')
    .option('--namespace <name>', "a variable's namespace")
    .addOption(remote)
    .addHelpText(
      'after',
      examples(
        'steward who-can apps submit-job namespace/payments',
        'steward who-can apps read variable/db/password --namespace shop',
        'steward who-can mesh write key/app/config',
        'steward who-can mesh call service/db',
      ),
    )
    .hook('preAction', requireNamedFile)
    .action(async (name, verb, resource, options) =>
      (await import('../commands/who-can.ts')).whoCan(program.opts(), name, { verb, resource, ...options }),
    );

  exitsWith(program.command('audit'), { 1: 'something failed or, with --strict, there is a finding' })
    .description("list every token of each cluster, Steward's or not, and what is wrong with it")
    .addOption(cluster)
    .addOption(
      new Option('--format <format>', 'how to print it')
        .choices(['table', 'csv'] as const)
        .default('table' as const),
    )
    .option('--strict', 'exit with 1 if there is a finding')
    .addOption(remote)
    .addHelpText('after', examples('steward audit', 'steward audit --format csv --strict > tokens.csv'))
    .hook('preAction', requireNamedFile)
    .action(async (options) => (await import('../commands/audit.ts')).audit(program.opts(), options));

  program
    .command('retire')
    .description("take hand-made tokens' rights away, to learn whether anyone still uses them")
    .argument('<cluster>', 'a cluster of the manifest; without one, nomad or consul')
    .argument('<accessor...>', 'the tokens, as audit lists them')
    .addOption(new Option('--undo', 'give their rights back').conflicts('delete'))
    .option('--delete', 'delete tokens that were retired')
    .addOption(yes)
    .addHelpText('after', examples('steward retire apps ACCESSOR', 'steward retire apps ACCESSOR --delete'))
    .hook('preAction', requireNamedFile)
    .action(async (name, accessors, options) =>
      (await import('../commands/retire.ts')).retire(program.opts(), name, accessors, options),
    );
}
