import { Help, type CommandUnknownOpts as Command, type Option } from '@commander-js/extra-typings';
import { program } from '../../cli/program/all.ts';
import { exitCodesOf, USUAL_EXIT_CODES } from '../../cli/program/exit-codes.ts';
import { groupBy } from '../../lib/core/group-by.ts';
import { blocks, code, codeBlock, link, sentence, table } from './markdown.ts';
import { CLUSTER_VARIABLES, OTHER_VARIABLES } from './variables.ts';

const INTRODUCTION = `# Commands

\`steward COMMAND --help\` prints the same. Results go to stdout, and progress, warnings and errors to stderr.`;

const CLUSTER_RULE = `When a manifest has one cluster of a type, the CLI fills in the [keys](manifest.md#nomad-cluster) that it omits from
that product's own variables. A deployment takes nothing from them.`;

const help = new Help();

const nameOf = (command: Command): string =>
  command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();

/** Those that do something, which leaves out `help` and a group such as `snapshot`. */
function commandsUnder(parent: Command): Command[] {
  return help
    .visibleCommands(parent)
    .filter((command) => command.name() !== 'help')
    .flatMap((command) => (command.commands.length > 0 ? commandsUnder(command) : command));
}

const groupOf = (command: Command): string =>
  command.parent?.parent ? groupOf(command.parent) : command.helpGroup().replace(/:$/, '');

/** Commander gives a command's added text only to whoever prints its help. */
function examplesOf(command: Command): string {
  let printed = '';
  command.configureOutput({ writeOut: (text) => (printed += text) }).outputHelp();
  const [, lines = ''] = /^Examples:\n((?: .*\n)+)/m.exec(printed) ?? [];
  return lines && codeBlock('sh', lines.replaceAll(/^ {2}/gm, '').trimEnd());
}

type Described = Pick<Option, 'description' | 'defaultValue' | 'argChoices'> & { mandatory?: boolean };

function meaningOf({ description, defaultValue, argChoices, mandatory }: Described): string {
  const sentences = [
    description && sentence(description),
    argChoices && `One of ${argChoices.map(code).join(', ')}.`,
    typeof defaultValue === 'string' && `By default ${code(defaultValue)}.`,
    mandatory && 'Required.',
  ];
  return sentences.filter(Boolean).join(' ');
}

function flagsOf(command: Command): string {
  const options = help.visibleOptions(command).filter(({ long }) => long !== '--help');
  return table(
    ['Argument or flag', 'Meaning'],
    [
      ...help.visibleArguments(command).map((argument) => [code(argument.name()), meaningOf(argument)]),
      ...options.map((option) => [code(option.flags), meaningOf(option)]),
    ],
  );
}

const exitTable = (codes: Readonly<Record<string, string>>): string =>
  table(
    ['Exit code', 'When'],
    Object.entries(codes).map(([status, when]) => [status, sentence(when)]),
  );

function sectionOf(command: Command): string {
  const codes = exitCodesOf(command);
  return blocks(
    `### ${nameOf(command)}`,
    sentence(command.description()),
    codeBlock('text', `${nameOf(command)} ${command.usage()}`),
    flagsOf(command),
    codes === USUAL_EXIT_CODES ? '' : exitTable(codes),
    examplesOf(command),
  );
}

const variableRows = (variables: typeof OTHER_VARIABLES): string[][] =>
  variables.map(([names, meaning]) => [names.map(code).join(', '), meaning]);

export function commandsPage(): string {
  const groups = [...groupBy(commandsUnder(program), groupOf)];
  const linkTo = (command: Command): string =>
    link(nameOf(command), code(nameOf(command).replace(/^\S+ /, '')));
  return blocks(
    INTRODUCTION,
    table(
      ['Task', 'Commands'],
      groups.map(([group, commands]) => [group, commands.map(linkTo).join(', ')]),
    ),
    '## Flags of every command',
    flagsOf(program),
    '## Exit codes',
    'A command that has no table of its own exits with these. With `--json`, each failure has an [error code](errors.md) too.',
    exitTable(USUAL_EXIT_CODES),
    ...groups.flatMap(([group, commands]) => [`## ${group}`, ...commands.map(sectionOf)]),
    '## Environment variables',
    CLUSTER_RULE,
    table(['Variable', 'Gives'], variableRows(CLUSTER_VARIABLES)),
    table(['Variable', 'Meaning'], variableRows(OTHER_VARIABLES)),
  );
}
