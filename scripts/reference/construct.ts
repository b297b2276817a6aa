import { readFileSync } from 'node:fs';
import { packagePath } from '../../lib/core/package-root.ts';
import { blocks, code, sentence, table } from './markdown.ts';

const INTRODUCTION = `# The construct's props

\`new Steward(scope, id, props)\` takes these. [Deploy with the CDK](../guides/deploy-cdk.md) shows it in an app.`;

const INTERFACE = /^export interface StewardProps \{$(.*?)^\}$/ms;
const PROP = /(?:\/\*\*(?<comment>.*?)\*\/\s*)?^ {2}readonly (?<name>\w+)(?<mark>\??):(?<type>.*?);$/gms;

const oneLine = (text: string): string => text.replaceAll(/\s*\n\s*\*?\s*/g, ' ').trim();

function rowOf({ comment = '', name = '', mark, type = '' }: Partial<Record<string, string>>): string[] {
  const [meaning = '', initial = ''] = oneLine(comment).split(/\s*@default /);
  if (!meaning || (mark && !initial)) throw new Error(`The prop ${name} needs a comment, with its @default.`);
  // By the CDK's convention, a dash starts a default that is given in words.
  const shown = initial.startsWith('- ') ? sentence(initial.slice(2)) : code(initial);
  const brief = oneLine(type).replace(/^\| /, '').replaceAll('readonly ', '');
  return [code(name), code(brief), mark ? shown : 'required', meaning];
}

export function constructPage(): string {
  const [, body = ''] = INTERFACE.exec(readFileSync(packagePath('infra/props.ts'), 'utf8')) ?? [];
  const rows = [...body.matchAll(PROP)].map(({ groups = {} }) => rowOf(groups));
  if (rows.length === 0) throw new Error('infra/props.ts has no interface StewardProps.');
  return blocks(INTRODUCTION, table(['Prop', 'Type', 'Default', 'Meaning'], rows));
}
