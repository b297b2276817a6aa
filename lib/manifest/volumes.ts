import * as z from 'zod';
import { name as namespaceName } from '../kinds/nomad/keys.ts';
import { aka, from, hints } from '../values/hints.ts';
import { inAws, plainPayload, secretReference, type AwsSource } from '../values/references.ts';
import { size } from '../values/sizes.ts';
import { matching, refuse, text, texts } from '../values/text.ts';
import { constraint } from './constraints.ts';
import { adaptCsiSpec, adaptHostSpec, withoutTopologyBlocks } from './volume-specs.ts';

/** Stands for a request's id in the `hostPath` of an on-demand volume. */
export const ID_PLACEHOLDER = '{id}';

const SINGLE_NODE_MODES = [
  'single-node-writer',
  'single-node-reader-only',
  'single-node-single-writer',
  'single-node-multi-writer',
] as const;
const MULTI_NODE_MODES = [
  'multi-node-reader-only',
  'multi-node-single-writer',
  'multi-node-multi-writer',
] as const;

const attachmentMode = z
  .enum(['file-system', 'block-device'])
  .default('file-system')
  .describe('Whether a task gets a file system or a block device.');
const strings = z.record(text, z.string());

/** Specs from before Nomad 1.1 have these at their top. */
const misplacedMode = z
  .never('belongs in a `capability` block. Move it into one.')
  .optional()
  .describe('Belongs under `capabilities`.');

const common = {
  name: text
    .optional()
    .describe(
      'For a host volume, what jobs give as `source`, and by default its key. For a CSI volume, the name that the plugin gets, and by default its id.',
    ),
  namespace: namespaceName.default('default').describe("The volume's namespace."),
  capacityMin: size
    .optional()
    .describe(
      'The least size to ask of the plugin. Raising it expands the volume. A host volume needs `capacityMax` beside it.',
    ),
  capacityMax: size.optional().describe('The greatest size to ask of the plugin.'),
  parameters: strings
    .default({})
    .describe(
      "Passed to the plugin. Nomad's `mkdir` applies `mode`, `uid` and `gid` only when it first makes the directory.",
    ),
  accessMode: misplacedMode,
  attachmentMode: misplacedMode,
};

const hostCapability = z.strictObject({
  accessMode: z
    .enum(SINGLE_NODE_MODES)
    .default('single-node-writer')
    .describe('How many allocations may read and write at once.'),
  attachmentMode,
});

export const hostVolume = z
  .strictObject({
    from: from(adaptHostSpec).describe(
      'An HCL or JSON spec for `nomad volume create` or `register`. Keys beside it win. Its `id` is ignored, with a warning.',
    ),
    ...common,
    hostPath: matching(/^(\/|[A-Za-z]:[\\/])/, 'an absolute path')
      .optional()
      .describe(
        'Registers this absolute path, which must exist on the node. A `pluginId` beside it is never sent.',
      ),
    pluginId: matching(/^\w[\w.-]*$/, 'the name of a plugin, such as mkdir')
      .optional()
      .describe('Has this plugin create the volume, on nodes that have the plugin. Give it or `hostPath`.'),
    capacity: size.optional().describe('The size of a `hostPath`.'),
    capabilities: aka(z.array(hostCapability).default([]), 'capability').describe(
      'The ways in which jobs may use the volume. With none, `single-node-writer` and `file-system`.',
    ),
    count: z
      .union([z.literal('all'), z.int().min(1)], 'must be a whole number from 1, or `all`.')
      .default(1)
      .describe('On how many matching nodes to keep the volume, or `all`.'),
    nodePool: text.optional().describe("Only nodes of this pool match. By default, any pool's."),
    nodeId: matching(/^[\da-f][\da-f-]{1,35}$/i, "a node's id, or the start of one")
      .toLowerCase()
      .optional()
      .describe('Only this node matches. Its id, or the start of it.'),
    constraints: aka(z.array(constraint).default([]), 'constraint').describe(
      'Only nodes that meet all of these match.',
    ),
    onDemand: z
      .boolean()
      .default(false)
      .describe('Makes volumes only on request, each named `NAME-ID`. `{id}` may then stand in `hostPath`.'),
    releasable: z
      .boolean()
      .default(false)
      .describe('Lets a `Volume Released` event delete the volume. Needs `onDemand`.'),
    whenNodeLost: z
      .enum(['replace', 'hold'])
      .optional()
      .describe(
        'With `hold`, no empty volume takes the place of one whose node is lost. Set `replace` for a cache. By default `hold`, or `replace` with `count: all`.',
      ),
  })
  .superRefine((volume, context) => {
    const { hostPath, pluginId, capacity, capacityMin = 0, capacityMax = 0, count, onDemand } = volume;
    if (!hostPath && !pluginId)
      refuse(context, 'needs `hostPath` to register a directory, or `pluginId` to have Nomad create one.');
    if (!hostPath && capacity)
      refuse(context, 'describes a `hostPath`. Give a plugin `capacityMin` and `capacityMax`.', 'capacity');
    if (capacityMax < capacityMin) refuse(context, 'needs a `capacityMax` at least as large.', 'capacityMin');
    if (volume.nodeId && count !== 1 && count !== 'all')
      refuse(context, 'cannot be more than 1 beside `nodeId`. Remove one of them.', 'count');
    if (volume.nodePool === 'all')
      refuse(context, 'cannot be `all`. Leave it out to choose from every pool.', 'nodePool');
    if (!onDemand && volume.releasable)
      refuse(context, 'needs `onDemand`: any other volume would be made again, empty.', 'releasable');
    if (!onDemand && hostPath?.includes(ID_PLACEHOLDER))
      refuse(context, `may hold ${ID_PLACEHOLDER} only with \`onDemand\`.`, 'hostPath');
  })
  .transform((volume) => ({
    ...volume,
    // Each node has its own under `count: all`, so a new node's volume is no successor of another's (D1).
    whenNodeLost: volume.whenNodeLost ?? (volume.count === 'all' ? 'replace' : 'hold'),
    // Nomad erases the directory when it deletes a volume that has a plugin, even a registered one.
    pluginId: volume.hostPath ? undefined : volume.pluginId,
    /** `nomad volume create` reads a spec that has both the other way round. */
    unusedPluginId: volume.hostPath && volume.pluginId,
    // Nomad's own default, spelt out because it applies to the first write alone.
    capabilities: volume.capabilities.length > 0 ? volume.capabilities : [hostCapability.parse({})],
  }));

const topologies = z
  .array(
    z.strictObject({
      segments: strings
        .refine((all) => Object.keys(all).length > 0, 'is empty. Give it a key and a value.')
        .describe("The plugin's topology keys, such as a zone, with their values."),
    }),
  )
  .default([])
  .register(hints, { respell: withoutTopologyBlocks });

const csiCapability = z.strictObject({
  accessMode: z
    .enum([...SINGLE_NODE_MODES, ...MULTI_NODE_MODES])
    .describe('How many nodes and allocations may read and write at once.'),
  attachmentMode,
});

export const csiVolume = z
  .strictObject({
    from: from(adaptCsiSpec).describe(
      'An HCL or JSON spec for `nomad volume create` or `register`. Keys beside it win.',
    ),
    id: aka(text.optional(), 'volumeId').describe(
      'What jobs give as `source`, with no slashes. By default, the key.',
    ),
    ...common,
    pluginId: text.describe('The id of the CSI plugin.'),
    externalId: text
      .optional()
      .describe('Registers this storage. Without it or `register`, the plugin creates some.'),
    register: z
      .boolean()
      .default(false)
      .describe(
        'Registers storage that the plugin finds by the id or the context. A spec that has a `context` implies it.',
      ),
    capabilities: aka(z.array(csiCapability).min(1, 'is empty. Give it one.'), 'capability').describe(
      'The ways in which jobs may use the volume, at least one.',
    ),
    mountOptions: z
      .strictObject({
        fsType: text.optional().describe('The type of the file system, such as `ext4`.'),
        mountFlags: texts.describe('Options for `mount`, such as `noatime`.'),
      })
      .prefault({})
      .describe('How a file system is mounted.'),
    secrets: z.record(text, secretReference).optional().describe('Credentials for the plugin, by name.'),
    context: z
      .record(text, plainPayload)
      .optional()
      .describe('What the plugin needs to find registered storage. Needs `externalId` or `register`.'),
    topologyRequest: z
      .strictObject({
        required: topologies.describe('The storage must be reachable from at least one of these.'),
        preferred: topologies.describe('Those that the plugin should try first.'),
      })
      .prefault({})
      .describe('Where the storage must be reachable from.'),
    snapshotId: text.optional().describe('The snapshot that a new volume starts from.'),
    cloneId: text
      .optional()
      .describe('The external id of a volume that a new volume is copied from. Not beside `snapshotId`.'),
  })
  .superRefine((volume, context) => {
    const { externalId, register, snapshotId, cloneId, capacityMin = 0, capacityMax } = volume;
    if (snapshotId && cloneId)
      refuse(context, 'is one too many. Give only one of it and `snapshotId`.', 'cloneId');
    if (capacityMax && capacityMax < capacityMin)
      refuse(context, 'needs a `capacityMax` at least as large.', 'capacityMin');
    if (!externalId && !register && Object.keys(volume.context ?? {}).length > 0)
      refuse(
        context,
        'needs `externalId` or `register: true`: a plugin gives a volume that it creates its own.',
        'context',
      );
  });

export type HostVolumeDeclaration = z.output<typeof hostVolume> & { key: string; name: string };
export type CsiVolumeDeclaration = z.output<typeof csiVolume> & { key: string; id: string; name: string };

const volumes = z
  .record(text, hostVolume)
  .transform((all): HostVolumeDeclaration[] =>
    Object.entries(all).map(([key, volume]) => ({ ...volume, key, name: volume.name ?? key })),
  );

/** Nomad's routes split at a slash even when it is escaped. */
export const isAddressable = (csiVolumeId: string): boolean => !/\/|^\.\.?$/.test(csiVolumeId);

/** A plugin knows no namespaces. Asked for a name that it has, it answers with the storage that it made before. */
export const isCreatedByPlugin = (volume: Pick<CsiVolumeDeclaration, 'externalId' | 'register'>): boolean =>
  !volume.register && volume.externalId === undefined;

const csiVolumes = z.record(text, csiVolume).transform((all, context): CsiVolumeDeclaration[] => {
  const keys = new Map<string, string>();
  const creators = new Map<string, string>();
  return Object.entries(all).map(([key, { id = key, name = id, ...volume }]) => {
    if (!isAddressable(id)) refuse(context, 'has an id that Nomad cannot look up. Leave out slashes.', key);
    const twin = keys.get(`${volume.namespace}/${id}`);
    if (twin) refuse(context, `has the same id and namespace as "${twin}". Remove one.`, key);
    keys.set(`${volume.namespace}/${id}`, key);
    if (isCreatedByPlugin(volume)) {
      const storage = JSON.stringify([volume.pluginId, name]);
      const namesake = creators.get(storage);
      const fault = `has the same name and plugin as "${namesake}", so the plugin would give both one disk.`;
      if (namesake && !twin) refuse(context, `${fault} Set another \`name\`.`, key);
      creators.set(storage, key);
    }
    return { ...volume, key, id, name };
  });
});

/** The volume keys of a Nomad cluster. */
export const nomadVolumes = {
  volumes: volumes.prefault({}).describe('Dynamic host volumes, by key. Needs Nomad 1.10.'),
  csiVolumes: csiVolumes.prefault({}).describe('CSI volumes, by key.'),
  forgetLostNodes: z
    .boolean()
    .default(false)
    .describe(
      'Drops the records of volumes whose nodes are lost, and the sticky claims on them. Needs Nomad 1.10.2.',
    ),
  instanceIdAttribute: matching(/^\$\{(attr|meta)\.[^{}]+\}$/, '${attr.KEY} or ${meta.KEY}')
    .default('${attr.unique.platform.aws.instance-id}')
    .describe("Where a node has its EC2 instance's id: `${attr.KEY}` or `${meta.KEY}`."),
};

type WithVolumes = z.output<z.ZodObject<typeof nomadVolumes>>;

export const hasVolumes = (cluster: WithVolumes): boolean =>
  cluster.volumes.length + cluster.csiVolumes.length > 0;

/** What a cluster's CSI volumes read from AWS. */
export const volumeSecrets = (cluster: WithVolumes): AwsSource[] =>
  cluster.csiVolumes.flatMap(({ secrets = {}, context = {} }) =>
    [...Object.values(secrets), ...Object.values(context)].filter(inAws),
  );
