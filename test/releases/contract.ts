// Each function lists one side of what a program may rely on, a fact to a line, so that a failure names what was lost.

import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import type { Version } from './releases.ts';

export const read = ({ root }: Version, path: string) => readFileSync(join(root, path), 'utf8');

const captured = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, first]) => first);

/** Today may add facts, and may lose none. `known` is one of the release's, to show that they were found at all. */
export function expectKept(released: string[], today: string[], known: string) {
  expect(released).toContain(known);
  const kept = new Set(today);
  expect([...new Set(released)].filter((fact) => !kept.has(fact))).toEqual([]);
}

/** Keys whose values a program compares with its own text. */
const ENUMERATED = new Set('action code exitStatus field format kind outcome reason state step'.split(' '));

/** The path and type of everything in a JSON value: `plan.changes[].name: string`. */
export function shapeOf(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return [`${path}: list`, ...value.flatMap((item) => shapeOf(item, `${path}[]`))];
  if (value === null) return [`${path}: null`];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, inner]) =>
    ENUMERATED.has(key) ? [`${path}.${key} = ${JSON.stringify(inner)}`] : shapeOf(inner, `${path}.${key}`),
  );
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

/** CloudFormation replaces a resource whose id or name changes, and overwrites a secret whose initial value does. */
export function resourcesOf(template: any): string[] {
  const fixed = ['Name', 'FunctionName', 'QueueName', 'AlarmName', 'DashboardName', 'SecretString'];
  return (
    Object.entries<any>(template.Resources)
      // A version's id holds a hash of the handler's code.
      .filter(([, { Type }]) => Type !== 'AWS::Lambda::Version')
      .flatMap(([id, { Type, Properties = {} }]) => [
        Type,
        `${id}: ${Type}`,
        ...fixed
          .filter((key) => key in Properties)
          .map((key) => `${id}.${key} = ${JSON.stringify(Properties[key])}`),
      ])
  );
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

/** The first release has no list of its codes, and passes these to an error through a variable. */
const INDIRECT_CODES =
  /'(abandoned|deleted-secret|missing-secret|name-conflict|node-unreachable|path-missing|rejected|unexpected)'/g;

export function errorCodesIn(release: Version): string[] {
  const source = readdirSync(release.root, { recursive: true, encoding: 'utf8' })
    .filter((path) => /^(?!test|scripts|dist).*\.ts$/.test(path))
    .map((path) => read(release, path))
    .join('\n');
  const table = /^export const ERROR_CODES\b.*?^\}/ms.exec(source)?.[0];
  if (table) return captured(table, /^ {2}'?([\w-]+)'?:/gm);
  // `custom` is zod's.
  return [/StewardError\(\s*'([\w-]+)'/g, /\bcode: '(?!custom)([\w-]+)'/g, INDIRECT_CODES].flatMap(
    (pattern) => captured(source, pattern),
  );
}
