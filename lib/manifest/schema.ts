import * as z from 'zod';
import { hints } from '../values/hints.ts';
import { matching } from '../values/text.ts';
import { checkDisowned } from './acl.ts';
import { clusterSchema, label, type Manifest } from './cluster.ts';
import { checkConsulPlaces } from './consul-places.ts';
import { checkCredentialSources } from './credential-sources.ts';
import { checkDeliveredParts } from './delivered-parts.ts';
import { checkDeclaredTokens } from './token-conflicts.ts';

/** Short enough for `steward-<name>-provision-volumes` to be the name of a function. */
export const manifestName = matching(
  /^[A-Za-z0-9][\w-]{0,31}$/,
  'up to 32 letters, digits, - and _, starting with a letter or digit',
);

export const manifestSchema = z
  .strictObject({
    $schema: z.string().optional().describe('Where an editor finds this schema. Steward ignores it.'),
    // The loader replaces it, so a parsed manifest never holds one.
    extends: z
      .union([z.string(), z.array(z.string())])
      .optional()
      .describe('Manifests to merge under this one, in order, by paths relative to this file.'),
    name: manifestName.describe(
      'Marks what the manifest owns, and starts the names of its secrets and functions, so a new name is a new deployment that owns nothing yet. Up to 32 letters, digits, `-` and `_`.',
    ),
    clusters: z
      .record(label, clusterSchema)
      .refine((all) => Object.keys(all).length > 0, 'is empty. Declare a cluster.')
      .describe('The clusters, at least one, each by a name of up to 64 letters, digits, `-`, `_` and `.`.')
      .register(hints, { isHomeOfStrays: true }),
  })
  .transform(({ name, clusters }, context): Manifest => {
    const manifest = {
      name,
      clusters: Object.entries(clusters).map(([key, value]) => ({ ...value, name: key })),
    };
    checkDeclaredTokens(manifest, context);
    checkDeliveredParts(manifest, context);
    checkCredentialSources(manifest, context);
    checkDisowned(manifest, context);
    checkConsulPlaces(manifest, context);
    return manifest;
  });

/** A manifest as it is written, in its usual spelling. */
export type StewardManifest = z.input<typeof manifestSchema>;
