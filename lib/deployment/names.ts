/** What the construct, the functions and the CLI agree on. */

/** The name of a manifest's own stack, in which CloudFormation allows no underscore. */
export const stackName = (steward: string): string => `steward-${steward.replaceAll('_', '-')}`;

/** The name in Lambda of one of a manifest's functions. */
export const functionName = (steward: string, name: string): string => `steward-${steward}-${name}`;

/** The alias by which a deployment, or its rollback, invokes the sweep before it changes a rotation schedule. */
export const BEFORE_SCHEDULES_ALIAS = 'before-schedules';

/** The manifest's file beside each handler. */
export const MANIFEST_FILE = 'manifest.json';
/** The bus that events go to. Without it, none is published. */
export const EVENT_BUS_VARIABLE = 'STEWARD_EVENT_BUS';
/** A JSON object of the cluster addresses that are known only at deploy time. */
export const ADDRESSES_VARIABLE = 'STEWARD_ADDRESSES';
/** A JSON list of the Auto Scaling groups that have the function's lifecycle hook. */
export const GROUPS_VARIABLE = 'STEWARD_AUTO_SCALING_GROUPS';
/** The minutes for which the sweep takes a hand-made management token for new. Without it, it looks for none. */
export const NEW_FOR_VARIABLE = 'STEWARD_NEW_TOKEN_MINUTES';
/** The bucket that the stack has made for snapshots. */
export const BUCKET_VARIABLE = 'STEWARD_SNAPSHOT_BUCKET';

/** Each metric has one dimension, `service`, which is the function's name unless it is shared. */
export const METRIC_NAMESPACE = 'Steward';
/** Every function reports the certificates that it met, under one `service`, so that one alarm sees them all. */
export const CERTIFICATES_METRIC = 'CertificatesNearExpiry';
/** Counts the issued tokens that can get any other. */
export const MANAGEMENT_METRIC = 'ManagementTokensIssued';
/** Counts the clusters that refuse their credential, and can be bootstrapped again. */
export const WIPED_METRIC = 'ClustersWiped';
/** Counts the clusters whose newest snapshot is too old, or that have none. */
export const SNAPSHOTS_OVERDUE_METRIC = 'SnapshotsOverdue';
export const sharedService = (steward: string): string => `steward-${steward}`;
/** The metric that counts an event: `TokenRotated`. */
export const metricOfEvent = (type: string): string => type.replaceAll(' ', '');
