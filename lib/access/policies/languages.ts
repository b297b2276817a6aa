import { consul } from './consul.ts';
import { nomad } from './nomad.ts';

export const LANGUAGES = { nomad, consul };
export type Product = keyof typeof LANGUAGES;
