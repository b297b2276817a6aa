import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packagePath } from '../../../lib/core/package-root.ts';
import { editorSchema } from '../../../scripts/editor-schema.ts';

const schema: any = editorSchema();
const accepts = new Ajv({ strict: false, code: { optimize: false } }).compile(schema);

const examples = readdirSync(packagePath('examples'), { recursive: true, encoding: 'utf8' })
  .filter((file) => /\.ya?ml$/.test(file))
  .map((file) => ({ file, content: parse(readFileSync(packagePath(`examples/${file}`), 'utf8')) }))
  .filter(({ content }) => content.clusters ?? content.extends);

test.for(examples)('an editor accepts examples/$file', ({ content }) => {
  expect(accepts(content) || accepts.errors).toBe(true);
});

test.for([
  ['extends: base.yaml', true],
  ['{ extends: [a.yaml, b.yaml], x-shared: { any: thing } }', true],
  ['clusters: { apps: { tokens: { ci: { rotation: { grace: 2h } }, debug: null } } }', true],
  [
    'clusters: { apps: { tls: null, authMethods: { sso: { config: { oidcClientId: prod } } } }, old: null }',
    true,
  ],
  ['clusters: { apps: { type: nomad, tokens: { ci: { policies: deploy } } } }', true],
  ['clusters: { apps: { type: nomad, volumes: { data: { parameters: { mode: 750 } } } } }', true],
  ['clusters: { apps: { tokens: { ci: { polices: [deploy] } } } }', false],
  ['clusters: { apps: { tokens: { ci: { type: admin } } } }', false],
  ['clusters: { apps: { type: consul, volumes: {} } }', false],
  ['clusters: { apps: { tokens: { ci: { deliver: [{ ssmParameter: {} }] } } } }', false],
] as const)('given `%s`, an editor says %s', ([yaml, isValid]) => {
  expect(accepts(parse(yaml))).toBe(isValid);
});

test('each key has its description where an editor looks for it', () => {
  const keys: [string, any][] = [];
  JSON.stringify(schema, (_, node) => {
    if (node?.type === 'object') keys.push(...Object.entries(node.properties ?? {}));
    return node;
  });
  expect(keys.length).toBeGreaterThan(600);
  expect(keys.filter(([, { description }]) => !description).map(([key]) => key)).toEqual([]);
});
