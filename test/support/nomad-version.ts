import { parseRange } from '../../lib/values/versions.ts';

const chosen = process.env.STEWARD_NOMAD_VERSION;

/** Whether the tests' Nomad has what 1.10 brought: dynamic host volumes, PKCE and client assertions. */
export const hasNomad110 = !chosen || parseRange('version', '>= 1.10')!(chosen);

/** What 1.11 brought: a pool's TTL for its nodes' identities. */
export const hasNomad111 = !chosen || parseRange('version', '>= 1.11')!(chosen);
