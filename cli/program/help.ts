import { Argument } from '@commander-js/extra-typings';
import { examples } from './options.ts';
import { program } from './root.ts';

export function addHelpCommands(): void {
  program
    .command('completion')
    .description("print a script that completes commands, flags, and the manifest's names")
    .addArgument(new Argument('<shell>', 'your shell').choices(['bash', 'zsh', 'fish'] as const))
    .addHelpText('after', examples('source <(steward completion bash)', 'steward completion fish | source'))
    .action(async (shell) => (await import('../commands/completion.ts')).printScript(shell));

  // What those scripts call.
  program
    .command('complete', { hidden: true })
    .argument('[words...]')
    .action(async (words) => (await import('../commands/completion.ts')).complete(program, words));

  program.helpCommand('help [command]', "show a command's flags and examples");
}
