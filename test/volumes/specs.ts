import fc from 'fast-check';

/** Specs for `nomad volume`, as people write them: with repeated blocks, unquoted values and keys that one command ignores. */

class Bare {
  readonly text: string;
  constructor(text: string) {
    this.text = text;
  }
}

/** A list of objects stands for a repeated block. */
type Block = Record<string, unknown>;

export interface Spec {
  readonly command: 'create' | 'register';
  readonly format: 'hcl' | 'json';
  readonly body: Block;
}

function toHcl(block: Block): string {
  const lines = Object.entries(block).flatMap(([key, value]) => {
    if (Array.isArray(value)) return value.map((one) => `${key} {\n${toHcl(one)}}\n`);
    return `${key} = ${value instanceof Bare ? value.text : JSON.stringify(value)}\n`;
  });
  return lines.join('');
}

/** JSON has no octal numbers, and people write a single block without its list. */
const toJson = (block: Block): string =>
  JSON.stringify(block, (_key, value) => {
    if (value instanceof Bare) return /^0\d/.test(value.text) ? value.text : JSON.parse(value.text);
    return Array.isArray(value) && value.length === 1 ? value[0] : value;
  });

export const textOf = ({ format, body }: Spec): string => (format === 'hcl' ? toHcl(body) : toJson(body));

const some = (keys: Record<string, fc.Arbitrary<unknown>>): fc.Arbitrary<Block> =>
  fc.record(keys, { requiredKeys: [] });
const blocks = (block: fc.Arbitrary<Block>) => fc.array(block, { minLength: 1, maxLength: 2 });
const all = (...parts: fc.Arbitrary<Block>[]) =>
  fc.tuple(...parts).map((each): Block => Object.assign({}, ...each));

const value = fc.constantFrom<unknown>(
  'fast',
  'true',
  '0750',
  'a b/ü',
  '',
  ...['true', 'false', '7', '-1', '0750', '1.50'].map((text) => new Bare(text)),
);
const strings = blocks(some({ tier: value, encrypted: value, iops: value }));
const sizes = fc.constantFrom<Block>(
  {},
  { capacity_min: '1GiB', capacity_max: '1.5 gb' },
  { capacity_min: new Bare('1024'), capacity_max: '1,024Mi' },
  { capacity_max: '10G' },
);
const capability = (...modes: string[]) =>
  blocks(
    fc.record({
      access_mode: fc.constantFrom(...modes),
      attachment_mode: fc.constantFrom('file-system', 'block-device'),
    }),
  );

const specOf = (command: Spec['command'], ...parts: fc.Arbitrary<Block>[]): fc.Arbitrary<Spec> =>
  fc.record({ command: fc.constant(command), format: fc.constantFrom('hcl', 'json'), body: all(...parts) });

/** They lack a name. `plugin` is the id of one that takes any parameters. */
export function hostSpecs(nodeId: string, hostPath: string, plugin: string): fc.Arbitrary<Spec> {
  const constraint = fc.constantFrom<Block>(
    { attribute: '${meta.rack}', value: new Bare('9') },
    { attribute: '${meta.rack}', operator: '!=', value: 'r1' },
    { attribute: '${attr.nomad.version}', version: '>= 1.10' },
    { attribute: '${node.unique.name}', regexp: '.' },
  );
  const shared = all(
    fc.constant({ type: 'host' }),
    sizes,
    some({
      namespace: fc.constantFrom('default', 'payments'),
      node_pool: fc.constant('default'),
      capacity: fc.constant('50mb'),
      capability: capability('single-node-writer', 'single-node-reader-only'),
      constraint: blocks(constraint),
    }),
  );
  const [node_id, host_path] = [fc.constant(nodeId), fc.constant(hostPath)];
  const mode = fc.constantFrom<unknown>('0750', new Bare('755'), new Bare('0644'));
  return fc.oneof(
    specOf(
      'create',
      shared,
      fc.constant({ plugin_id: plugin }),
      some({ node_id, host_path, parameters: strings }),
    ),
    specOf(
      'create',
      shared,
      fc.constant({ plugin_id: 'mkdir' }),
      some({ node_id, host_path, parameters: blocks(some({ mode })) }),
    ),
    specOf(
      'register',
      shared,
      fc.record({ node_id, host_path }),
      some({ plugin_id: fc.constantFrom('mkdir', plugin, 'absent'), parameters: strings }),
    ),
  );
}

/** They lack an id and a name. Nomad hides secrets and mount flags, so those are always sent once, and left out here. */
export function csiSpecs(plugin: string): fc.Arbitrary<Spec> {
  const segments = blocks(fc.record({ zone: fc.constantFrom('a', 'b', 'c') }));
  const topologies = blocks(fc.record({ topology: blocks(fc.record({ segments })) }));
  const shared = all(
    fc.record({
      type: fc.constant('csi'),
      plugin_id: fc.constant(plugin),
      capability: capability('single-node-writer', 'multi-node-multi-writer'),
    }),
    sizes,
    some({
      namespace: fc.constantFrom('default', 'payments'),
      access_mode: fc.constant('single-node-writer'),
      parameters: strings,
      context: strings,
      mount_options: blocks(some({ fs_type: fc.constantFrom('ext4', 'xfs') })),
      topology_request: blocks(some({ required: topologies, preferred: topologies })),
    }),
  );
  const [external_id, snapshot_id] = ['disk-1', 'snap-1'].map((id) => fc.constant(id));
  return fc.oneof(
    specOf('register', shared, some({ external_id, snapshot_id })),
    specOf('create', shared, some({ clone_id: external_id })),
    specOf('create', shared, fc.record({ snapshot_id }), some({ external_id })),
  );
}
