import type * as z from 'zod';
import { overlap, placeOfSource } from '../targets/target.ts';
import { inAws, referencesIn } from '../values/references.ts';
import { refuse } from '../values/text.ts';
import { sectionsOf } from './acl.ts';
import { CREDENTIAL_KEYS, credentialAt, type Manifest } from './cluster.ts';

/** Refuses to copy one of Steward's own credentials into a cluster, where a job or a reader of objects would have it. */
export function checkCredentialSources({ clusters }: Manifest, context: z.RefinementCtx): void {
  const credentials = clusters.flatMap((cluster) =>
    CREDENTIAL_KEYS.flatMap((key) => {
      const source = credentialAt(cluster, key);
      return inAws(source) ? { place: placeOfSource(source), title: `the ${key} of ${cluster.name}` } : [];
    }),
  );
  for (const cluster of clusters) {
    for (const { key, declarations } of sectionsOf(cluster)) {
      for (const { path, reference } of referencesIn(declarations)) {
        const found =
          inAws(reference) && credentials.find(({ place }) => overlap(place, placeOfSource(reference)));
        if (!found) continue;
        const message = `would copy ${found.title} into the cluster. Declare a token with the rights that are needed, and \`deliver\` it.`;
        refuse(context, message, 'clusters', cluster.name, key, ...path);
      }
    }
  }
}
