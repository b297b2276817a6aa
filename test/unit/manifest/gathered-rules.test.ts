import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { scratchFolder } from '../../../sandbox/processes/scratch-folder.ts';
import { bind, jwtMethod } from '../../acl/declarations.ts';

const withMethod = (ci: object) => ({ clusters: { apps: { authMethods: { ci } } } });

/** The method that a base, the teams' files which each extend it, and a last file over them all come to. */
function merged(base: object, teams: object[], last: object = {}, config: object = {}): any {
  const { path, remove } = scratchFolder('test');
  onTestFinished(remove);
  const names = teams.map((_, index) => `team${index}.yaml`);
  const files = {
    'config.json': config,
    'base.yaml': { name: 'prod', clusters: { apps: { type: 'nomad', authMethods: { ci: base } } } },
    ...Object.fromEntries(
      teams.map((team, index) => [names[index], { extends: 'base.yaml', ...withMethod(team) }]),
    ),
    'steward.yaml': { extends: ['base.yaml', ...names], ...withMethod(last) },
  };
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(path, name), JSON.stringify(content));
  return loadManifest(join(path, 'steward.yaml')).manifest.clusters[0].authMethods.ci;
}

const [a, b, c] = ['a', 'b', 'c'].map((name) => bind(name, name));
const bound = (base: any, teams: any[], last?: any) =>
  merged(
    jwtMethod(base),
    teams.map((bindingRules) => ({ bindingRules })),
    { bindingRules: last },
  ).bindingRules.map(({ bindName }) => bindName);

test.each([
  ['maps merge', { a }, [{ b }, { c }], undefined, ['a', 'b', 'c']],
  ['null takes a rule out', { a }, [{ b }], { a: null }, ['b']],
  ["a list replaces its base's", [a], [[b]], undefined, ['b']],
  ['one rule needs no brackets', a, [], undefined, ['a']],
])('binding rules: %s', (_, base, teams, last, names) => {
  expect(bound(base, teams, last)).toEqual(names);
});

test.each([
  ['lists in sibling files', [a], [[b], [c]], /team1.yaml.*would replace what .*team0.yaml gives/],
  ['a map over a list', [a], [{ b }], /would replace what .*base.yaml gives/],
  ['twins under two names', { a }, [{ b: a }], /bindingRules.b is the twin/],
  [
    'a slip in a rule of a map',
    { a: { ...a, bindType: 'rol' } },
    [],
    /bindingRules.a.bindType must be one of/,
  ],
])('binding rules: %s are refused', (_, base, teams, message) => {
  expect(() => bound(base, teams)).toThrow(message);
});

test("null removes a key that a base's `from` file gives", () => {
  const base = jwtMethod([], { from: 'config.json' });
  const issuer = (config: object) => merged(base, [], { config }, { BoundIssuer: 'ci' }).config.boundIssuer;
  expect([issuer({}), issuer({ boundIssuer: null })]).toEqual([['ci'], []]);
});
