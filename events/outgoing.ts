import * as z from 'zod';
import { failureSchema } from '../lib/core/failure.ts';

export const EVENT_SOURCE = 'nomad-steward';

/** For the list in one event. EventBridge takes ten events in a call, and 256 KB in all. */
export const MAX_LIST_BYTES = 20_000;

export const fieldChange = z.object({
  field: z.string(),
  before: z.unknown().optional(),
  after: z.unknown().optional(),
  /** Present where the change gives more access, or the same for longer. */
  widens: z.literal(true).optional(),
  /** Who gains what by it, or what Steward cannot judge, in sentences. */
  gains: z.array(z.string()).optional(),
});

export const recordedChange = z.object({
  kind: z.string(),
  name: z.string(),
  action: z.enum(['create', 'update', 'delete']),
  widens: z.boolean(),
  fields: z.array(fieldChange),
  /** Present where `fields` was cut to fit. */
  truncated: z.literal(true).optional(),
});
export type RecordedChange = z.output<typeof recordedChange>;

/** Only a deployment changes a function's manifest, so what a `routine` run updates had drifted, or had failed before. */
const startedBy = z.enum(['deployment', 'secret', 'person', 'routine']);
export type StartedBy = z.output<typeof startedBy>;

const cluster = z.string();
const error = failureSchema.pick({ code: true, message: true });
const secret = { cluster, secretArn: z.string() };
const volume = {
  cluster,
  /** The declaration's key. */
  volume: z.string(),
  /** The `id` of an on-demand volume. */
  id: z.string().optional(),
};
const placedVolume = z.object({
  ...volume,
  name: z.string(),
  namespace: z.string(),
  /** Nomad's id for it. */
  volumeId: z.string(),
  nodeId: z.string().optional(),
});
const node = z.object({ cluster, nodeId: z.string(), nodeName: z.string(), instanceId: z.string() });
const snapshot = z.object({
  cluster,
  id: z.string(),
  time: z.string(),
  reason: z.string(),
  index: z.number(),
  bytes: z.number(),
  bucket: z.string(),
  key: z.string(),
});
const login = z.object({
  cluster,
  access: z.string(),
  /** `ACCOUNT/ROLE/SESSION` */
  identity: z.string(),
  arn: z.string(),
  reason: z.string(),
  requestId: z.string(),
});
/** With no `arn`, nobody has vouched for the rest. */
const noLogin = login.partial().extend({ error });

/** The detail of each event that Steward publishes. Each also carries `steward`, the manifest's name. */
export const outgoingEvents = {
  'Token Rotated': z.object({
    ...secret,
    token: z.string(),
    versionId: z.string(),
    accessorId: z.string(),
    expirationTime: z.string().nullable(),
  }),
  'Token Revoked': z.object({
    ...secret,
    token: z.string().optional(),
    accessorId: z.string(),
    reason: z.enum(['replaced', 'stray', 'undeclared']),
  }),
  'Token Rotation Failed': z.object({ ...secret, token: z.string(), step: z.string(), error }),
  'Token Delivery Failed': z.object({ ...secret, token: z.string(), error }),
  'Token Issued': login.extend({
    accessorId: z.string(),
    expirationTime: z.string(),
    /** It can get any other token, or Steward cannot tell. */
    management: z.boolean(),
  }),
  'Token Refused': noLogin,
  'Token Issue Failed': noLogin,
  'Issued Token Revoked': login.pick({ cluster: true, access: true, identity: true }).extend({
    accessorId: z.string(),
    reason: z.enum(['undeclared', 'role-removed', 'grant-removed', 'past-max-ttl', 'unclaimed', 'restored']),
  }),
  'Token Changed': z.object({ cluster, changes: z.array(recordedChange) }),
  'Management Token Found': z.object({
    cluster,
    accessorId: z.string(),
    name: z.string(),
    createTime: z.string(),
    expirationTime: z.string().nullable(),
  }),
  'Logins Revoked': z.object({
    cluster,
    logins: z.array(z.object({ accessorId: z.string(), user: z.string().nullable(), method: z.string() })),
  }),
  'ACL Changed': z.object({ cluster, startedBy, changes: z.array(recordedChange) }),
  'ACL Sync Failed': z.object({ cluster, failures: z.array(failureSchema) }),
  'Volume Ready': placedVolume.extend({
    /** The lost volume whose place this new one takes. */
    replaces: z.object({ volumeId: z.string(), nodeId: z.string() }).optional(),
    /** Beside `replaces`, for a volume that a plugin has just made. */
    empty: z.boolean().optional(),
  }),
  'Volume Removed': placedVolume.extend({ replacedBy: z.string().optional() }),
  'Volume Failed': z
    .object({ ...volume, nodeId: z.string() })
    .partial()
    .extend({ error }),
  'Node Draining': node.extend({
    reason: z.enum(['termination', 'spot-interruption']),
    deadline: z.string(),
  }),
  'Node Drained': node,
  'Node Drain Failed': z.object({ cluster, instanceId: z.string() }).partial().extend({ error }),
  'Node Purged': node,
  'Snapshot Saved': snapshot,
  'Snapshot Deleted': snapshot,
  'Snapshot Failed': z.object({ cluster, error }),
};

export type EventType = keyof typeof outgoingEvents;

export type StewardEvent = {
  [Type in EventType]: { readonly type: Type; readonly detail: z.output<(typeof outgoingEvents)[Type]> };
}[EventType];
