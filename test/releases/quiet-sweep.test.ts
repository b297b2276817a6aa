import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderWith } from '../support/steward.ts';
import { startEstate } from '../tokens/estate.ts';
import { TYPES, useProducts } from '../tokens/products.ts';
import { RELEASES, TODAY, type Version } from './releases.ts';

const products = useProducts();

describe.each(RELEASES)('beside release $name', (release) => {
  test.each(TYPES)(
    'a quiet sweep of %s makes no more calls, but for one list each of policies and roles',
    async (type) => {
      await products[type].addRole(release.name);
      const deliver = type === 'nomad' ? [{ nomadVariable: { path: 'quiet' } }] : [];
      const tokens = {
        a: { policies: ['reader'], deliver },
        b: { policies: ['reader'] },
        c: { roles: [release.name] },
        d: { roles: [release.name], policies: ['reader'] },
      };
      const estate = await startEstate(products[type], { tokens });
      await estate.init();
      await estate.rotate();
      // The tokens that this replaces are within their grace.
      await estate.rotate();

      async function callsOf({ root }: Version) {
        const directory = folderWith({ 'manifest.json': estate.manifest });
        cpSync(join(root, 'dist/functions/sweep-tokens'), directory, { recursive: true });
        const environment = { AWS_ENDPOINT_URL: estate.toAws.address };
        estate.resetProxies();
        const summary = await estate.aws
          .deploy({ name: 'sweep', directory, environment, timeoutSeconds: 120 })
          .invoke({});
        expect(summary).toMatchObject({ rotated: [], revoked: [], warnings: [], failures: [] });
        return [...estate.toAws.calls, ...estate.toCluster.calls].map(
          ({ target, path }) => target ?? path.split('?')[0],
        );
      }
      const allowed = [...(await callsOf(release)), '/v1/acl/policies', '/v1/acl/roles'];
      const more = (await callsOf(TODAY)).filter(
        (call) => !allowed.includes(call) || !allowed.splice(allowed.indexOf(call), 1),
      );

      expect(more).toEqual([]);
    },
  );
});
