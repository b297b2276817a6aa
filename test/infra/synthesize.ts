import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App, Stack } from 'aws-cdk-lib/core';
import { Steward } from '../../infra/index.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import { scratchFolder } from '../../sandbox/processes/scratch-folder.ts';

export const ACCOUNT = '123456789012';
export const REGION = 'us-east-1';
export const FULL = packagePath('examples/full/steward.yaml');
export const MINIMAL = packagePath('examples/minimal/steward.yaml');

/** What `cdk init` gives a new app. Among them is the one that makes CloudFormation's offline checks errors. */
export const RECOMMENDED_FLAGS = JSON.parse(
  readFileSync(packagePath('node_modules/aws-cdk-lib/recommended-feature-flags.json'), 'utf8'),
);

export const filesUnder = (directory: string) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));

/** CloudFormation's offline checks take seconds to start, and can fail a synthesis only under this flag. */
export const isValidated = (context) => context['@aws-cdk/core:validateAgainstDefaultRules'] === true;

export const newApp = (context = {}) =>
  new App({
    outdir: scratchFolder('cdk').path,
    context,
    builtinCloudFormationValidation: isValidated(context),
  });

/** A stack with one Steward. `props` may be a function of the stack, and `extend` runs before synthesis. */
export function synthesize(
  props,
  { app = newApp(), extend = (_steward, _stack) => {}, env = {}, construct = Steward, name = 'Stack' } = {},
) {
  const stack = new Stack(app, name, { env });
  extend(new construct(stack, 'Steward', typeof props === 'function' ? props(stack) : props), stack);
  const assembly = app.synth();
  const { template, messages } = assembly.getStackByName(name);
  const resources: Record<string, any> = template.Resources;
  const ofType = (type: string) =>
    Object.entries(resources)
      .filter(([, resource]) => resource.Type === type)
      .map(([id, resource]) => ({ id, ...resource }));
  return { directory: assembly.directory, template, resources, ofType, messages };
}

export type Synthesized = ReturnType<typeof synthesize>;

/** A manifest of one Nomad cluster, `apps`. */
export const manifestWith = (keys) => ({
  name: 'prod',
  clusters: {
    apps: {
      type: 'nomad',
      address: 'https://nomad.internal:4646',
      credential: { secret: 'prod/apps/credential' },
      ...keys,
    },
  },
});

/** The logical ids that a resource waits for, named or referred to. */
export function dependenciesOf(resource): string[] {
  const referred = JSON.stringify(resource.Properties ?? {}).matchAll(/"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g);
  return [...new Set([...[resource.DependsOn ?? []].flat(), ...[...referred].map(([, id]) => id)])];
}

/** The same, and all that those wait for. */
export function ancestorsOf(resources, id: string, found = new Set<string>()): Set<string> {
  for (const parent of dependenciesOf(resources[id])) {
    if (found.has(parent) || !resources[parent]) continue;
    found.add(parent);
    ancestorsOf(resources, parent, found);
  }
  return found;
}

const PSEUDO = { 'AWS::AccountId': ACCOUNT, 'AWS::Region': REGION, 'AWS::Partition': 'aws' };

/** Evaluates intrinsic functions. `lookUp` gives a resource's `Ref`, or one of its attributes. */
export function evaluate(value, lookUp: (id: string, attribute: string) => string) {
  const inner = (one) => evaluate(one, lookUp);
  const ref = (id: string) => PSEUDO[id] ?? lookUp(id, 'Ref');
  if (Array.isArray(value)) return value.map(inner);
  if (typeof value !== 'object' || value === null) return value;
  if (value.Ref) return ref(value.Ref);
  if (value['Fn::GetAtt']) return lookUp(value['Fn::GetAtt'][0], value['Fn::GetAtt'][1]);
  if (value['Fn::Join']) return inner(value['Fn::Join'][1]).join(value['Fn::Join'][0]);
  if (value['Fn::Split']) return inner(value['Fn::Split'][1]).split(value['Fn::Split'][0]);
  if (value['Fn::Select']) return inner(value['Fn::Select'][1])[value['Fn::Select'][0]];
  if (value['Fn::Sub']) return value['Fn::Sub'].replaceAll(/\$\{(.+?)\}/g, (_, id) => ref(id));
  return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, inner(one)]));
}
