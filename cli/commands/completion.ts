import type { Argument, CommandUnknownOpts as Command, Option } from '@commander-js/extra-typings';
import { distinct } from '../../lib/core/group-by.ts';
import type { Manifest } from '../../lib/manifest/cluster.ts';
import { accessOf } from '../../lib/manifest/declared-access.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../lib/manifest/loader/load.ts';
import { print } from '../views/terminal.ts';

/** Each passes the words up to the cursor to `steward complete`, and offers files where that has nothing. */
const SCRIPTS = {
  bash: `_steward() {
  COMPREPLY=($(steward complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _steward steward`,
  zsh: `_steward() {
  local -a found=($(steward complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null))
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _steward steward`,
  fish: `function __steward_complete
  set -l word (commandline -ct)
  set -l found (steward complete -- (commandline -opc)[2..] "$word" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$word"; end
end
complete -c steward -f -a '(__steward_complete)'`,
};

export const printScript = (shell: keyof typeof SCRIPTS): void => print(SCRIPTS[shell]);

const tokensOf = (manifest: Manifest): string[] => declaredTokens(manifest).map(({ id }) => id);

/** By the name of the flag or argument that takes them. */
const NAMES: Record<string, (manifest: Manifest) => string[]> = {
  cluster: ({ clusters }) => clusters.map(({ name }) => name),
  'cluster/access': ({ clusters }) => clusters.flatMap(accessOf).map(({ id }) => id),
  'cluster/token': tokensOf,
  method: ({ clusters }) => distinct(clusters.flatMap(({ authMethods }) => Object.keys(authMethods))),
  words: tokensOf,
};

function valuesOf(taker: Argument | Option | undefined, file: string): readonly string[] {
  const namesIn = taker && NAMES[taker.name()];
  // To read stdin would take the keys that the person types.
  if (!namesIn || file === '-') return taker?.argChoices ?? [];
  return namesIn(loadManifest(file, process.env, { checksPolicies: false }).manifest);
}

/** What may follow the words that have been typed. */
function candidates(program: Command, typed: readonly string[], isFlag: boolean): readonly string[] {
  const help = program.createHelp();
  const optionsOf = (one: Command): Option[] => [
    ...help.visibleOptions(one),
    ...help.visibleGlobalOptions(one),
  ];
  let command = program;
  let file = String(program.getOptionValue('file'));
  let awaitingValue: Option | undefined;
  let position = 0;
  for (const word of typed) {
    const subcommand = command.commands.find((one) => one.name() === word);
    // Bash makes three words of `--flag=value`.
    if (word === '=') continue;
    if (awaitingValue) {
      if (awaitingValue.name() === 'file') file = word;
      awaitingValue = undefined;
    } else if (word.startsWith('-')) {
      awaitingValue = optionsOf(command).find((one) => one.required && [one.long, one.short].includes(word));
    } else if (subcommand) command = subcommand;
    else position++;
  }

  if (awaitingValue) return valuesOf(awaitingValue, file);
  if (isFlag) return optionsOf(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return help.visibleCommands(command).map((one) => one.name());
  const last = command.registeredArguments.at(-1);
  return valuesOf(command.registeredArguments[position] ?? (last?.variadic ? last : undefined), file);
}

/** The last of the words is the one at the cursor. What follows `--` is another program's. */
export function complete(program: Command, words: readonly string[]): void {
  const [typed, last = ''] = [words.slice(0, -1), words.at(-1)];
  const start = last === '=' ? '' : last;
  if (typed.includes('--')) return;
  for (const word of candidates(program, typed, start.startsWith('-')))
    if (word.startsWith(start)) print(word);
}
