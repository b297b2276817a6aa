import { ERROR_CODES } from '../../lib/core/error-codes.ts';
import { blocks, code, table } from './markdown.ts';

const INTRODUCTION = `# Error codes

Each failure has a \`code\`, which \`--json\`, a function's reply and its events show. Match on the code, which is never
renamed. The message beside it may change, and says what to do in the case at hand. A code that starts with a capital,
such as \`AccessDeniedException\`, is the name of an exception from AWS.`;

export function errorsPage(): string {
  const rows = Object.entries(ERROR_CODES)
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, { cause, remedy }]) => [code(name), cause, remedy]);
  return blocks(INTRODUCTION, table(['Code', 'Cause', 'Remedy'], rows));
}
