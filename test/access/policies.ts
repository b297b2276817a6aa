// Generated policies. Unit tests use them too, so nothing here may load an agent.
import fc from 'fast-check';
import { NOMAD_TYPES } from '../../lib/access/policies/nomad-verbs.ts';

/** `TYPE "LABEL" { ... }`. A setting of Consul's such as `acl = "read"` is a block with only a `level`. */
export interface Block {
  type: string;
  label?: string;
  level?: string;
  settings?: Record<string, string | string[] | undefined>;
  paths?: { label: string; capabilities: string[] }[];
}

const one = fc.constantFrom<string[]>;
const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const few = (words: readonly string[]) =>
  fc.array(fc.oneof({ weight: 9, arbitrary: one(...words) }, { weight: 1, arbitrary: one('deny') }), {
    maxLength: 3,
  });

/** Few letters, so that they overlap and tie. */
export const GLOBS = ['*', 'a', 'b', 'ab', 'a*', '*b', 'a*b', 'ab*', '*a*'];
export const PATHS = ['*', 'a', 'a/*', '*/b', 'a/b', 'nomad/jobs/*', 'nomad/jobs/web'];
export const PREFIXES = ['', 'a', 'ab', 'a-sidecar-proxy', 'b'];

const level = one('read', 'read', 'write', 'write', 'deny', 'scale');
const capabilities = (type: string) => few(NOMAD_TYPES.get(type)!.capabilities);
const settings = (type: string) => fc.record({ policy: maybe(level), capabilities: capabilities(type) });
const path = fc.record({ label: one(...PATHS), capabilities: capabilities('variable') });

const nomadBlock: fc.Arbitrary<Block> = fc.oneof(
  {
    weight: 8,
    arbitrary: fc.record({
      type: one('namespace'),
      label: one(...GLOBS),
      settings: settings('namespace'),
      paths: fc.array(path, { maxLength: 3 }),
    }),
  },
  ...['node_pool', 'host_volume'].map((type) => ({
    weight: 2,
    arbitrary: fc.record({ type: one(type), label: one(...GLOBS), settings: settings(type) }),
  })),
  ...['operator', 'sentinel'].map((type) => ({
    weight: 1,
    arbitrary: fc.record({ type: one(type), settings: settings(type) }),
  })),
  {
    weight: 2,
    arbitrary: fc.record({ type: one('agent', 'node', 'quota'), settings: fc.record({ policy: level }) }),
  },
  {
    weight: 1,
    arbitrary: fc.record({
      type: one('plugin'),
      settings: fc.record({ policy: one('deny', 'list', 'read', 'write') }),
    }),
  },
);

const consulLevel = one('read', 'write', 'deny');
const consulRule = (types: string[], rest: Record<string, fc.Arbitrary<string | undefined>>) =>
  fc.record({
    type: one(...types, ...types.map((type) => `${type}_prefix`)),
    label: one(...PREFIXES),
    settings: fc.record(rest),
  });

const consulBlock: fc.Arbitrary<Block> = fc.oneof(
  consulRule(['key'], { policy: one('read', 'list', 'write', 'deny') }),
  consulRule(['service'], { policy: consulLevel, intentions: maybe(consulLevel) }),
  consulRule(['agent', 'event', 'node', 'query', 'session'], { policy: consulLevel }),
  fc.record({ type: one('acl', 'keyring', 'operator', 'mesh'), level: consulLevel }),
);

export const BLOCKS = { nomad: nomadBlock, consul: consulBlock };

/** Nomad refuses a second `agent`. Consul takes the last of two `acl`s. */
export const withoutRepeats = (blocks: Block[]) =>
  blocks.filter(
    (block, index) =>
      block.label !== undefined ||
      block.level ||
      blocks.findIndex(({ type }) => type === block.type) === index,
  );

export const blocksOf = (product: keyof typeof BLOCKS, maxLength = 6) =>
  fc.array(BLOCKS[product], { minLength: 1, maxLength, size: 'max' }).map(withoutRepeats);

const lines = (values: object = {}) =>
  Object.entries(values).flatMap(([key, value]) => (value ? `  ${key} = ${JSON.stringify(value)}\n` : []));

export const asHcl = (blocks: Block[]): string =>
  blocks
    .map(({ type, label, level: value, settings: values, paths = [] }) => {
      if (value) return `${type} = "${value}"\n`;
      const inner = paths.map(
        (rule) => `path "${rule.label}" { capabilities = ${JSON.stringify(rule.capabilities)} }`,
      );
      const variables = inner.length > 0 ? `  variables {\n    ${inner.join('\n    ')}\n  }\n` : '';
      return `${type} ${label === undefined ? '' : `"${label}" `}{\n${lines(values).join('')}${variables}}\n`;
    })
    .join('');

/** With a key as often as it has blocks, which the servers take. */
export function asJson(blocks: Block[]): string {
  const members = blocks.map(({ type, label, level: value, settings: values, paths = [] }, index) => {
    const path = paths.map((rule) => ({ [rule.label]: { capabilities: rule.capabilities } }));
    const body = { ...values, ...(paths.length > 0 && { variables: { path } }) };
    const block = label === undefined ? body : { [label]: body };
    return `"${type}": ${JSON.stringify(value ?? (index % 2 === 0 ? block : [block]))}`;
  });
  return `{ ${members.join(',\n')} }`;
}

export const rulesOf = (product: keyof typeof BLOCKS) =>
  fc.tuple(blocksOf(product), fc.constantFrom(asHcl, asHcl, asJson)).map(([blocks, spell]) => spell(blocks));
