// Every function. Import it as a namespace, and export nothing else from it.
export { drainNodes } from './drain-nodes.ts';
export { issueToken } from './issue-token.ts';
export { provisionVolumes } from './provision-volumes.ts';
export { rotateToken } from './rotate-token.ts';
export { saveSnapshots } from './save-snapshots.ts';
export { sweepTokens } from './sweep-tokens.ts';
export { syncAcl } from './sync-acl.ts';
