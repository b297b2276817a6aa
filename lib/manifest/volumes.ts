import * as z from 'zod';
import { name as namespaceName } from '../kinds/nomad/keys.ts';
import { aka, from } from '../values/hints.ts';
import { inSecretsManager, plainPayload, secretReference, type SecretSource } from '../values/references.ts';
import { size } from '../values/sizes.ts';
import { matching, refuse, text, texts } from '../values/text.ts';
import { constraint } from './constraints.ts';
import { adaptCsiSpec, adaptHostSpec } from './volume-specs.ts';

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

const attachmentMode = z.enum(['file-system', 'block-device']).default('file-system');
const strings = z.record(text, z.string());

/** Specs from before Nomad 1.1 have these at their top. */
const misplacedMode = z.never('belongs in a `capability` block. Move it into one.').optional();

const common = {
  name: text.optional(),
  namespace: namespaceName.default('default'),
  capacityMin: size.optional(),
  capacityMax: size.optional(),
  parameters: strings.default({}),
  accessMode: misplacedMode,
  attachmentMode: misplacedMode,
};

const hostCapability = z.strictObject({
  accessMode: z.enum(SINGLE_NODE_MODES).default('single-node-writer'),
  attachmentMode,
});

export const hostVolume = z
  .strictObject({
    from: from(adaptHostSpec),
    ...common,
    hostPath: matching(/^(\/|[A-Za-z]:[\\/])/, 'an absolute path').optional(),
    pluginId: matching(/^\w[\w.-]*$/, 'the name of a plugin, such as mkdir').optional(),
    capacity: size.optional(),
    capabilities: aka(z.array(hostCapability).default([]), 'capability'),
    count: z.union([z.literal('all'), z.int().min(1)], 'must be a whole number from 1, or `all`.').default(1),
    nodePool: text.optional(),
    nodeId: matching(/^[\da-f][\da-f-]{1,35}$/i, "a node's id, or the start of one")
      .toLowerCase()
      .optional(),
    constraints: aka(z.array(constraint).default([]), 'constraint'),
    onDemand: z.boolean().default(false),
    releasable: z.boolean().default(false),
    whenNodeLost: z.enum(['replace', 'hold']).optional(),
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
      segments: strings.refine((all) => Object.keys(all).length > 0, 'is empty. Give it a key and a value.'),
    }),
  )
  .default([]);

const csiCapability = z.strictObject({
  accessMode: z.enum([...SINGLE_NODE_MODES, ...MULTI_NODE_MODES]),
  attachmentMode,
});

export const csiVolume = z
  .strictObject({
    from: from(adaptCsiSpec),
    id: aka(text.optional(), 'volumeId'),
    ...common,
    pluginId: text,
    externalId: text.optional(),
    register: z.boolean().default(false),
    capabilities: aka(z.array(csiCapability).min(1, 'is empty. Give it one.'), 'capability'),
    mountOptions: z.strictObject({ fsType: text.optional(), mountFlags: texts }).prefault({}),
    secrets: z.record(text, secretReference).optional(),
    context: z.record(text, plainPayload).optional(),
    topologyRequest: z.strictObject({ required: topologies, preferred: topologies }).prefault({}),
    snapshotId: text.optional(),
    cloneId: text.optional(),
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
  volumes: volumes.prefault({}),
  csiVolumes: csiVolumes.prefault({}),
  forgetLostNodes: z.boolean().default(false),
  instanceIdAttribute: matching(/^\$\{(attr|meta)\.[^{}]+\}$/, '${attr.KEY} or ${meta.KEY}').default(
    '${attr.unique.platform.aws.instance-id}',
  ),
};

type WithVolumes = z.output<z.ZodObject<typeof nomadVolumes>>;

export const hasVolumes = (cluster: WithVolumes): boolean =>
  cluster.volumes.length + cluster.csiVolumes.length > 0;

/** What a cluster's CSI volumes read from Secrets Manager. */
export const volumeSecrets = (cluster: WithVolumes): SecretSource[] =>
  cluster.csiVolumes.flatMap(({ secrets = {}, context = {} }) =>
    [...Object.values(secrets), ...Object.values(context)].filter(inSecretsManager),
  );
