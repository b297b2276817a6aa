#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { StewardError } from '../lib/core/errors.ts';
import manifest from '../package.json' with { type: 'json' };
import { log, present } from './views/terminal.ts';

// The SDK is bundled at a version that supports this Node, so its notice is nothing that a user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
const cluster = new Option('--cluster <name>', 'only this cluster');
const only = new Option('--only <part>', 'only this part of the plan').choices([
  'acl',
  'tokens',
  'volumes',
] as const);
const create = new Option('--create', "make a token's secret if it is missing").conflicts('remote');
const prune = new Option('--prune', 'also delete the data that this manifest owns and no longer declares');
const adopt = new Option('--adopt', 'take over objects that have no owner, even if they differ');
const remote = new Option('--remote', 'have the deployed function do it');
const force = new Option(
  '--force',
  'go ahead although another version of the manifest is deployed',
).conflicts('remote');
const overwrite = new Option('--overwrite', "replace a value that is not Steward's").conflicts([
  'remote',
  'all',
]);

const format = new Option('--format <format>', 'how to print it')
  .choices(['text', 'markdown'] as const)
  .default('text' as const);
const detailedExitcode = new Option('--detailed-exitcode', 'exit with 2 if there are changes');

const DASHES = '(the command to run, with its own flags, goes after --)';

let hasFile = false;
function onlyOneFile(path: string): string {
  if (hasFile)
    throw new InvalidArgumentError(
      'Give one manifest. To combine several, name the others in its `extends`.',
    );
  hasFile = true;
  return path;
}

/** A mistyped path must not send a command to the shell's cluster, where `retire` would not know Steward's credential. */
function requireNamedFile(): void {
  const { file } = program.opts();
  if (hasFile && !existsSync(file)) {
    throw new StewardError('unreadable-file', `Cannot read ${file}: it does not exist`, {
      remedy: 'Check the path.',
    });
  }
}

const program = new Command('steward')
  .description("Keeps a Nomad or Consul cluster's tokens, logins and volumes as one file declares them.")
  .version(manifest.version)
  .option('-f, --file <path>', 'the manifest', onlyOneFile, 'steward.yaml')
  .addOption(
    new Option(
      '--name <name>',
      "with --remote or login, the deployed manifest's name, in place of the file",
    ).conflicts('file'),
  )
  .option('--json', 'print the result as JSON', false)
  .option(
    '--via <cluster=url>',
    'connect there, as through a tunnel, and keep the declared address',
    (value, earlier: string[] | undefined) => [...(earlier ?? []), value],
  )
  .configureHelp({ showGlobalOptions: true })
  .addHelpText('after', examples('steward demo', 'steward -f prod.yaml plan', 'steward apply --create'));

program.hook('preAction', (_program, command) => {
  const { file, name, via } = program.opts();
  const isRemote = 'remote' in command.opts();
  const callsFunction = isRemote || command.name() === 'login';
  if (name !== undefined && !callsFunction) throw new StewardError('usage', '--name needs --remote.');
  if (callsFunction && name === undefined && !existsSync(file)) {
    throw new StewardError('unreadable-file', `Cannot read ${file}: it does not exist`, {
      remedy: "Give the manifest with -f, or the deployment's name with --name.",
    });
  }
  if (isRemote && via)
    log.warn('--via has no effect with --remote: a deployed function connects to the declared address.');
});

// Each command's code loads only when it runs, which keeps `--help` quick.

program
  .command('validate')
  .description('check the manifest, offline')
  .addHelpText('after', examples('steward -f prod.yaml validate'))
  .action(async () => (await import('./commands/validate.ts')).validate(program.opts()));

program
  .command('plan')
  .description('show what apply would change')
  .addOption(only)
  .addOption(cluster)
  .addOption(prune)
  .addOption(adopt)
  .addOption(create)
  .addOption(remote)
  .addOption(format)
  .addOption(detailedExitcode)
  .addHelpText('after', examples('steward plan', 'steward plan --only acl --prune --detailed-exitcode'))
  .action(async (options) => (await import('./commands/plan.ts')).plan(program.opts(), options));

program
  .command('diff')
  .description('show what changes from another manifest to this one, offline')
  .argument('<base>', 'the manifest as it was')
  .option('--prune', 'show what a prune would delete, too')
  .addOption(format)
  .addOption(detailedExitcode)
  .addHelpText(
    'after',
    examples('steward diff ../main/steward.yaml', 'steward diff base.yaml --format markdown'),
  )
  .action(async (base, options) => (await import('./commands/diff.ts')).diff(program.opts(), base, options));

program
  .command('try-login')
  .description("show which binding rules a login's claims match, and what they give, offline")
  .argument('<cluster>', 'a cluster of the manifest')
  .argument('<method>', 'one of its auth methods')
  .requiredOption('--claims <file>', 'the claims as JSON, or a JWT')
  .addHelpText('after', examples('steward try-login apps sso --claims alice.json'))
  .action(async (name, method, { claims }) =>
    (await import('./commands/try-login.ts')).tryLogin(program.opts(), name, method, claims),
  );

program
  .command('apply')
  .description('make the changes that plan shows: ACL objects, then tokens, then volumes')
  .addOption(only)
  .addOption(cluster)
  .addOption(prune)
  .addOption(adopt)
  .addOption(create)
  .addOption(remote)
  .addOption(force)
  .option('-y, --yes', 'do not ask first; needed without a terminal')
  .addHelpText('after', examples('steward apply --create', 'steward apply --yes --cluster apps --remote'))
  .action(async (options) => (await import('./commands/apply.ts')).apply(program.opts(), options));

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
  .action(async (options) => (await import('./commands/import.ts')).importManifest(program.opts(), options));

program
  .command('audit')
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
  .action(async (options) => (await import('./commands/audit.ts')).audit(program.opts(), options));

program
  .command('who-can')
  .description('list everyone who may do one thing in a cluster, and by which way')
  .argument('<cluster>', 'a cluster of the manifest; without one, nomad or consul')
  .argument('<verb>', 'a capability or a level, as a policy has it')
  .argument('<type[/name]>', 'such as namespace/payments, key/app/config or operator')
  .option('--namespace <name>', "a variable's namespace")
  .addOption(remote)
  .addHelpText(
    'after',
    examples(
      'steward who-can apps submit-job namespace/payments',
      'steward who-can apps read variable/db/password --namespace shop',
      'steward who-can mesh write key/app/config',
    ),
  )
  .hook('preAction', requireNamedFile)
  .action(async (name, verb, resource, options) =>
    (await import('./commands/who-can.ts')).whoCan(program.opts(), name, { verb, resource, ...options }),
  );

const repeatable = (value: string, earlier?: string[]): string[] => [...(earlier ?? []), value];

program
  .command('logins')
  .description('list who is logged in, by an auth method or with an issued token, and end those logins')
  .addOption(cluster)
  .option('--user <glob>', "only this user's; * stands for any text", repeatable)
  .option('--method <glob>', 'only those of this auth method, or of access/NAME', repeatable)
  .option('--role <glob>', 'only those with this role', repeatable)
  .option('--revoke', 'end those that are listed; needs --user, --method or --role')
  .option('-y, --yes', 'do not ask first; needed without a terminal')
  .addOption(remote)
  .addHelpText('after', examples('steward logins', 'steward logins --user ann@example.com --revoke'))
  .hook('preAction', requireNamedFile)
  .action(async (options) => (await import('./commands/logins.ts')).logins(program.opts(), options));

program
  .command('retire')
  .description("take hand-made tokens' rights away, to learn whether anyone still uses them")
  .argument('<cluster>', 'a cluster of the manifest; without one, nomad or consul')
  .argument('<accessor...>', 'the tokens, as audit lists them')
  .addOption(new Option('--undo', 'give their rights back').conflicts('delete'))
  .option('--delete', 'delete tokens that were retired')
  .option('-y, --yes', 'do not ask first; needed without a terminal')
  .addHelpText('after', examples('steward retire apps ACCESSOR', 'steward retire apps ACCESSOR --delete'))
  .hook('preAction', requireNamedFile)
  .action(async (name, accessors, options) =>
    (await import('./commands/retire.ts')).retire(program.opts(), name, accessors, options),
  );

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
    (await import('./commands/rotate.ts')).rotate(program.opts(), ids, options),
  );

program
  .command('sweep')
  .description('revoke tokens that are past their grace, and rotate those that need it')
  .addOption(cluster)
  .addOption(remote)
  .option('--dry-run', 'show what it would do, and change nothing')
  .addOption(force)
  .addHelpText('after', examples('steward sweep --dry-run', 'steward sweep --remote --json'))
  .action(async (options) => (await import('./commands/sweep.ts')).sweep(program.opts(), options));

program
  .command('status')
  .description("show each token's state, and what to do about it; exits with 1 if one is unhealthy")
  .option('--all', 'also credentials, certificates, volumes and drift, which then count too')
  .addOption(cluster)
  .addOption(remote)
  .addHelpText('after', examples('steward status', 'steward status --all --remote --name prod'))
  .action(async (options) => (await import('./commands/status.ts')).status(program.opts(), options));

program
  .command('exec')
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
    (await import('./commands/exec.ts')).exec(program.opts(), words, options),
  );

program
  .command('login')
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
    (await import('./commands/login.ts')).login(program.opts(), id, command, options),
  );

program
  .command('watch')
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
      'steward watch --secret prod/mesh/metrics --to /etc/prometheus/token --group prometheus --mode 640',
      'steward watch --secret prod/mesh/agent --to token.hcl --template token.tpl -- systemctl reload consul',
    ),
  )
  .action(async (command, options) =>
    (await import('./commands/watch.ts')).watch(program.opts(), command, options),
  );

program
  .command('init')
  .description("use your token once to mint Steward's own credential into its secret")
  .argument('<cluster>', 'a cluster of the manifest')
  .option('--bootstrap', "bootstrap a fresh Nomad's ACL system, in place of using your token")
  .option(
    '--accept-empty <volumes>',
    'on a rebuilt cluster, let these volumes be made anew',
    (keys, earlier?: string[]) => [...(earlier ?? []), ...keys.split(',')],
  )
  .addOption(overwrite)
  .addHelpText('after', examples('NOMAD_TOKEN=... steward init apps', 'steward init apps --bootstrap'))
  .action(async (name, options) => (await import('./commands/init.ts')).init(program.opts(), name, options));

program
  .command('uninstall')
  .description("end Steward's hold on a cluster, and leave its objects and volumes as they are")
  .argument('<cluster>', 'a cluster of the manifest')
  .addOption(
    new Option('--tokens <fate>', 'keep leaves each consumer a token that does not expire')
      .choices(['keep', 'revoke'] as const)
      .makeOptionMandatory(),
  )
  .option('-y, --yes', 'do not ask first; needed without a terminal')
  .addHelpText('after', examples('NOMAD_TOKEN=... steward uninstall apps --tokens keep'))
  .action(async (name, options) =>
    (await import('./commands/uninstall.ts')).uninstall(program.opts(), name, options),
  );

program
  .command('demo')
  .description('watch Steward work on real agents, on this machine and with no AWS account')
  .addHelpText('after', examples('steward demo'))
  .action(async () => (await import('./commands/demo.ts')).demo(program.opts()));

program
  .command('sandbox')
  .description("start the demo's agents and AWS stand-in, print their variables, and run until Ctrl-C")
  .option('--deploy', "run your manifest's functions there, on agents that stand in for its clusters")
  .addHelpText('after', examples('steward sandbox', 'steward -f prod.yaml sandbox --deploy'))
  .action(async ({ deploy }) =>
    deploy
      ? (await import('./commands/sandbox-deploy.ts')).deployInSandbox(program.opts())
      : (await import('./commands/sandbox.ts')).sandbox(program.opts()),
  );

void program.parseAsync().catch(async (error: unknown) => {
  // It brings zod, which `--help` can do without.
  const { failureOf } = await import('../lib/core/failure.ts');
  present(program.opts(), { failures: [failureOf(log, { subject: '' }, error)] }, () => '');
});
