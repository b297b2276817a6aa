// Consul's kinds. The name of each export is its key in the manifest.
export { anonymousToken } from './anonymous-token.ts';
export { authMethods } from './auth-method.ts';
export { configEntries } from './config-entry.ts';
export { keys } from './kv.ts';
export { namespaces } from './namespace.ts';
export { policies } from './policy.ts';
export { roles } from './role.ts';
