// Each function lists one side of what a program may rely on, a fact to a line, so that a failure names what was lost.

import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { RELEASES, type Version } from './releases.ts';

export const read = ({ root }: Version, path: string) => readFileSync(join(root, path), 'utf8');

const captured = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, first]) => first);

/** All that a release's user docs set as code. Its JSON Schema and its `--help` are read apart. */
function codeInDocs(release: Version): string[] {
  const pages = readdirSync(join(release.root, 'docs'), { recursive: true, encoding: 'utf8' }).filter(
    (page) => page.endsWith('.md') && page !== 'architecture.md' && !page.startsWith('contributing/'),
  );
  return ['README.md', ...pages.map((page) => `docs/${page}`)].flatMap(
    (page) => read(release, page).match(/```.*?```|`.*?`/gs) ?? [],
  );
}

const DOCUMENTED = new Set(RELEASES.flatMap(codeInDocs).flatMap((code) => code.match(/[\w-]+/g) ?? []));

/** Only what a release's user docs show is promised. */
const isDocumented = (name: string) => name.split(' ').every((word) => DOCUMENTED.has(word));

/** Today may add facts, and may lose none. `known` is one of the release's, to show that they were found at all. */
export function expectKept(released: string[], today: string[], known: string) {
  expect(released).toContain(known);
  const kept = new Set(today);
  expect([...new Set(released)].filter((fact) => !kept.has(fact))).toEqual([]);
}

/** Keys whose values a program compares with its own text. */
const ENUMERATED = new Set('action code kind outcome reason state step'.split(' '));

/** The path and type of everything in a JSON value that the docs name: `plan.changes[].name: string`. */
export function shapeOf(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return [`${path}: list`, ...value.flatMap((item) => shapeOf(item, `${path}[]`))];
  if (value === null) return [`${path}: null`];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  return Object.entries(value)
    .filter(([key]) => isDocumented(key))
    .flatMap(([key, inner]) => [
      ...shapeOf(inner, `${path}.${key}`),
      ...(ENUMERATED.has(key) && isDocumented(String(inner)) ? [`${path}.${key} = ${inner}`] : []),
    ]);
}

/** The keys and words that a version's JSON Schema allows: `.clusters.*(nomad).tokens.*.type = client`. */
export function manifestKeys(version: Version): string[] {
  const schema = JSON.parse(read(version, 'dist/steward.schema.json'));
  function keysOf(node: any, parent: string): string[] {
    if (typeof node !== 'object') return [];
    if (node.$ref) return keysOf(schema.definitions[node.$ref.split('/').at(-1)], parent);
    const variant = node.properties?.type?.const;
    const path = variant ? `${parent}(${variant})` : parent;
    return [
      path,
      ...[node.enum ?? node.const ?? []].flat().map((word) => `${path} = ${word}`),
      ...Object.entries(node.properties ?? {}).flatMap(([key, inner]) => keysOf(inner, `${path}.${key}`)),
      ...keysOf(node.additionalProperties, `${path}.*`),
      ...keysOf(node.items, `${path}[]`),
      ...[node.anyOf, node.oneOf, node.allOf].flat().flatMap((branch) => keysOf(branch, path)),
    ];
  }
  return keysOf(schema, '');
}

async function help({ root }: Version, ...command: string[]): Promise<string> {
  const args = [join(root, 'dist/cli/steward.js'), ...command, '--help'];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  return stdout.replaceAll(/\n {7,}/g, ' ');
}

export const commandsOf = async (version: Version) =>
  captured(await help(version), /^ {2}(?!steward|help)([a-z][\w-]*)/gm);

/** A command's flags, with their choices and defaults, and how many arguments it needs. */
export async function usageOf(version: Version, command: string): Promise<string[]> {
  const text = await help(version, command);
  const [usage] = captured(text, new RegExp(`^Usage: steward ${command}\\b(.*)`, 'gm'));
  if (usage === undefined) return [];
  const flags = [...text.matchAll(/^ +(-.*?) {2}(.*)/gm)].flatMap(([, spellings, description]) => {
    const value = spellings.includes('<') ? ' VALUE' : '';
    const choices = captured(/\(choices: .*/.exec(description)?.[0] ?? '', /"(.*?)"/g);
    const defaults = captured(description, /(default: ".*?")/g);
    return captured(spellings, /(?<!\S)(-[\w-]+)/g).flatMap((flag) => [
      flag + value,
      ...[...choices, ...defaults].map((word) => `${flag} ${word}`),
    ]);
  });
  return [`needs ${captured(usage, /(<)/g).length} arguments`, ...flags].map((fact) => `${command} ${fact}`);
}

/** A topic holds its subscribers. A secret has one schedule, so deleting a replaced one would end its rotation. */
const HOLDS_DATA = /::(Secret|RotationSchedule|LogGroup|Queue|Topic)$/;

/**
 * CloudFormation replaces a resource whose id or name changes, which loses its data or clashes with its fixed name.
 * It overwrites a secret whose initial value changes.
 */
export function resourcesOf(template: any): string[] {
  return Object.entries<any>(template.Resources).flatMap(([id, { Type, Properties = {} }]) => {
    const ownName = `${Type.split('::').at(-1)}Name`;
    const fixed = ['Name', ownName, 'SecretString'].filter((key) => key in Properties);
    if (fixed.length === 0 && !HOLDS_DATA.test(Type)) return [];
    return [
      Type,
      `${id}: ${Type}`,
      ...fixed.map((key) => `${id}.${key} = ${JSON.stringify(Properties[key])}`),
    ];
  });
}

export function entryPointsOf(version: Version): string[] {
  const { bin, exports } = JSON.parse(read(version, 'package.json'));
  return [...Object.keys(bin).map((name) => `bin ${name}`), ...Object.keys(exports)];
}

/** The names, types among them, that a release's package exports. */
export const exportedNames = (release: Version) =>
  captured(read(release, 'dist/types/infra/index.d.ts'), /^export (?:type )?\{(.*?)\}/gms)
    .flatMap((names) => names.split(','))
    .flatMap((name) => captured(name, /(\w+)\s*$/g));

export function errorCodesOf(release: Version): string[] {
  const [table] = captured(
    read(release, 'lib/core/error-codes.ts'),
    /^export const ERROR_CODES\b(.*?)^\}/gms,
  );
  return captured(table, /^ {2}'?([\w-]+)'?:/gm).filter(isDocumented);
}
