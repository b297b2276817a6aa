import type { CommandUnknownOpts as Command } from '@commander-js/extra-typings';

/** When a command exits with each code. */
type ExitCodes = Readonly<Record<string, string>>;

export const USUAL_EXIT_CODES: ExitCodes = {
  0: 'success',
  1: 'something failed or was refused',
  '128+N': 'the signal N stopped it',
};

const declared = new WeakMap<Command, ExitCodes>();

/** Gives a command more codes than the usual ones, or other meanings for them. */
export function exitsWith<C extends Command>(command: C, codes: ExitCodes): C {
  declared.set(command, { ...USUAL_EXIT_CODES, ...codes });
  return command;
}

export const exitCodesOf = (command: Command): ExitCodes => declared.get(command) ?? USUAL_EXIT_CODES;

export function exitCodesHelp({ command }: { readonly command: Command }): string {
  const lines = Object.entries(exitCodesOf(command)).map(([code, when]) => `  ${code.padEnd(6)} ${when}`);
  return ['', 'Exit codes:', ...lines].join('\n');
}
