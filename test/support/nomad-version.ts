import { parseRange } from '../../lib/values/versions.ts';

const chosen = process.env.STEWARD_NOMAD_VERSION;

/** Whether the tests' Nomad has what 1.10 brought: dynamic host volumes, PKCE and client assertions. */
export const hasNomad110 = !chosen || parseRange('version', '>= 1.10')!(chosen);
