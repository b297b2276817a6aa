// Nomad's kinds. The name of each export is its key in the manifest.
export { authMethods } from './auth-method.ts';
export { namespaces } from './namespace.ts';
export { nodePools } from './node-pool.ts';
export { policies } from './policy.ts';
export { quotas } from './quota.ts';
export { roles } from './role.ts';
export { schedulerConfig } from './scheduler-config.ts';
export { sentinelPolicies } from './sentinel-policy.ts';
export { variables } from './variable.ts';
