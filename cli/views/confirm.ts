import { createInterface } from 'node:readline/promises';
import { StewardError } from '../../lib/core/errors.ts';

/** Fails before any work is done, if `confirm` would have nobody to ask. */
export function requireTerminal(remedy: string): void {
  if (!process.stdin.isTTY)
    throw new StewardError('unconfirmed', 'There is no terminal to ask on', { remedy });
}

/** Throws unless the answer is yes. */
export async function confirm(question: string): Promise<void> {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await prompt.question(`${question} [y/N] `).catch(() => '');
  prompt.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new StewardError('declined', 'Nothing was changed.');
}
