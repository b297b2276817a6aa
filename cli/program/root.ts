// The program, and the options that every command takes.

import { Command, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { StewardError } from '../../lib/core/errors.ts';
import { isThere } from '../../lib/core/text-file.ts';
import manifest from '../../package.json' with { type: 'json' };
import { log } from '../views/terminal.ts';
import { examples, repeatable } from './options.ts';

let hasFile = false;
function onlyOneFile(path: string, earlier: string): string {
  if (hasFile && path !== earlier)
    throw new InvalidArgumentError(
      'Give one manifest. To combine several, name the others in its `extends`.',
    );
  hasFile = true;
  return path;
}

/** A mistyped path must not send a command to the shell's cluster, where `retire` would not know Steward's credential. */
export function requireNamedFile(): void {
  const { file } = program.opts();
  if (hasFile && !isThere(file)) {
    throw new StewardError('unreadable-file', `Cannot read ${file}: it does not exist`, {
      remedy: 'Check the path.',
    });
  }
}

export const program = new Command('steward')
  .description("Keeps a Nomad or Consul cluster's tokens, logins and volumes as one file declares them.")
  .version(manifest.version)
  .option('-f, --file <path>', 'the manifest, or - for stdin', onlyOneFile, 'steward.yaml')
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
    repeatable,
  )
  .configureHelp({
    showGlobalOptions: true,
    // With its arguments, a command's name would leave its description no room in 80 columns.
    subcommandTerm: (command) => command.name(),
  })
  .addHelpText('after', examples('steward demo', 'steward -f prod.yaml plan', 'steward apply --create'));

program.hook('preAction', (_program, command) => {
  const { file, name, via } = program.opts();
  const isRemote = 'remote' in command.opts();
  const callsFunction = isRemote || command.name() === 'login';
  if (name !== undefined && !callsFunction) throw new StewardError('usage', '--name needs --remote.');
  if (callsFunction && name === undefined && !isThere(file)) {
    throw new StewardError('unreadable-file', `Cannot read ${file}: it does not exist`, {
      remedy: "Give the manifest with -f, or the deployment's name with --name.",
    });
  }
  if (isRemote && via)
    log.warn('--via has no effect with --remote: a deployed function connects to the declared address.');
});
