// What several commands share.

import { Option } from '@commander-js/extra-typings';

export const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
export const cluster = new Option('--cluster <name>', 'only this cluster');
export const only = new Option('--only <part>', 'only this part of the plan').choices([
  'acl',
  'tokens',
  'volumes',
] as const);
export const create = new Option('--create', "make a token's secret if it is missing").conflicts('remote');
export const prune = new Option(
  '--prune',
  'also delete the data that this manifest owns and no longer declares',
);
export const adopt = new Option('--adopt', 'take over objects that have no owner, even if they differ');
export const remote = new Option('--remote', 'have the deployed function do it');
export const force = new Option(
  '--force',
  'go ahead although another version of the manifest is deployed',
).conflicts('remote');
export const overwrite = new Option('--overwrite', "replace a value that is not Steward's").conflicts([
  'remote',
  'all',
]);

export const acceptEmpty = new Option(
  '--accept-empty <volumes>',
  'let these volumes be made anew, if the cluster has lost their records',
).argParser((keys, earlier?: string[]) => [...(earlier ?? []), ...keys.split(',')]);

export const format = new Option('--format <format>', 'how to print it')
  .choices(['text', 'markdown'] as const)
  .default('text' as const);
export const detailedExitcode = new Option('--detailed-exitcode', 'exit with 2 if there are changes');

export const DASHES = '(the command to run, with its own flags, goes after --)';

export const yes = new Option('-y, --yes', 'do not ask first; needed without a terminal');

export const repeatable = (value: string, earlier?: string[]): string[] => [...(earlier ?? []), value];
