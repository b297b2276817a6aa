export type { StewardManifest } from '../lib/manifest/schema.ts';
export type { EndpointService, StewardProps } from './props.ts';
export { Steward } from './steward.ts';
