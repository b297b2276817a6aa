export type { StewardManifest } from '../lib/manifest/schema.ts';
export type { StewardProps } from './props.ts';
export { Steward } from './steward.ts';
