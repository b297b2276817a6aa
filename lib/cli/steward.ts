#!/usr/bin/env node
import { Command, Option } from '@commander-js/extra-typings';
import manifest from '../../package.json' with { type: 'json' };
import { failureOf } from '../errors.ts';
import { present } from './terminal.ts';

// The SDK is bundled at a version that supports this Node, so its notice is nothing that a user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
const cluster = new Option('--cluster <name>', 'only this cluster');
const only = new Option('--only <part>', 'only ACL objects, or only volumes').choices([
  'acl',
  'volumes',
] as const);
const prune = new Option('--prune', 'delete ACL objects that this manifest owns and no longer declares');
const remote = new Option('--remote', 'have the deployed function do it');

const program = new Command('steward')
  .description("Keeps a Nomad or Consul cluster's tokens, logins and volumes as one file declares them.")
  .version(manifest.version)
  .option('-f, --file <path>', 'the manifest', 'steward.yaml')
  .option('--json', 'print the result as JSON', false)
  .configureHelp({ showGlobalOptions: true })
  .addHelpText(
    'after',
    examples('steward demo', 'steward -f prod.yaml plan', 'steward rotate --all --create'),
  );

// Each command's code loads only when it runs, which keeps `--help` quick.

program
  .command('validate')
  .description('check the manifest, offline')
  .addHelpText('after', examples('steward -f prod.yaml validate'))
  .action(async () => (await import('./validate.ts')).validate(program.opts()));

program
  .command('plan')
  .description('show what apply would change')
  .addOption(only)
  .addOption(cluster)
  .addOption(prune)
  .addOption(remote)
  .option('--detailed-exitcode', 'exit with 2 if there are changes')
  .addHelpText('after', examples('steward plan', 'steward plan --only acl --prune --detailed-exitcode'))
  .action(async (options) => (await import('./plan.ts')).plan(program.opts(), options));

program
  .command('apply')
  .description('sync ACL objects, then provision volumes and wait until they are ready')
  .addOption(only)
  .addOption(cluster)
  .addOption(prune)
  .addOption(remote)
  .option('-y, --yes', 'do not ask first; needed without a terminal')
  .addHelpText('after', examples('steward apply', 'steward apply --yes --cluster apps --remote'))
  .action(async (options) => (await import('./apply.ts')).apply(program.opts(), options));

program
  .command('import')
  .description('print a manifest of what a cluster holds now')
  .addOption(cluster)
  .addHelpText('after', examples('NOMAD_ADDR=https://nomad.internal:4646 steward import > imported.yaml'))
  .action(async (options) => (await import('./import.ts')).importManifest(program.opts(), options));

try {
  await program.parseAsync();
} catch (error) {
  present(program.opts(), { failures: [failureOf('', error)] }, () => '');
}
