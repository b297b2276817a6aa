import { format } from 'oxfmt';
import style from '../../.oxfmtrc.json' with { type: 'json' };
import { commandsPage } from './commands.ts';
import { constructPage } from './construct.ts';
import { errorsPage } from './errors.ts';
import { iamPage } from './iam.ts';
import { manifestPage } from './manifest.ts';

interface Page {
  readonly path: string;
  /** What to edit in place of the page. */
  readonly source: string;
  text(): string;
}

export const PAGES: readonly Page[] = [
  { path: 'docs/reference/manifest.md', source: 'the schema in lib/manifest', text: manifestPage },
  { path: 'docs/reference/commands.md', source: 'cli/program', text: commandsPage },
  { path: 'docs/reference/construct.md', source: 'infra/props.ts', text: constructPage },
  { path: 'docs/reference/errors.md', source: 'lib/core/error-codes.ts', text: errorsPage },
  { path: 'docs/reference/iam.md', source: 'scripts/reference/operator-tasks.ts', text: iamPage },
];

/** As the formatter would leave it. */
export async function render(page: Page): Promise<string> {
  const notice = `<!-- \`npm run docs\` makes this page from ${page.source}. Do not edit it. -->`;
  return (await format(page.path, `${notice}\n\n${page.text()}\n`, style)).code;
}
