// Each name is a key that an entry of a token's `deliver` may have.
export { nomadVariable } from './nomad-variable.ts';
export { secretsManager } from './secrets-manager.ts';
export { ssmParameter } from './ssm-parameter.ts';
