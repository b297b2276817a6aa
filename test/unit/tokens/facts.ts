import { HOUR } from '../../../lib/core/clock.ts';
import { declaredTokens } from '../../../lib/manifest/declared-tokens.ts';
import { loadManifest } from '../../../lib/manifest/loader/load.ts';
import { grantsOf } from '../../../lib/tokens/issuers.ts';
import { settingsDigest, versionDigest } from '../../../lib/tokens/marker.ts';

export const T0 = Date.parse('2026-06-01T00:00:00Z');
const HERE = 'aws:us-east-1:123456789012';
export const ARN = 'arn:aws:secretsmanager:us-east-1:123456789012:secret:m/c/ci-AbCdEf';

/** The token `c/ci` of a manifest `m`: by default it lives 24 hours, and has a window and a grace of one. */
export function declare(spec = {}) {
  const cluster = {
    type: 'nomad',
    address: 'http://127.0.0.1:1',
    tokens: { ci: { policies: 'a', ...spec } },
  };
  return declaredTokens(loadManifest({ name: 'm', clusters: { c: cluster } }).manifest)[0]!;
}

/** A token as its cluster lists it. Its accessor is the name of its version, unless `more` gives another. */
export function minted(version: string, replaces: string | undefined, createdAt: number, more = {}): any {
  const token = declare();
  return {
    accessor: version,
    cluster: token.cluster,
    manifest: 'm',
    secret: { arn: ARN, name: 'm/c/ci', accountRegion: HERE },
    version: versionDigest(version),
    replaces: versionDigest(replaces),
    settings: settingsDigest(token),
    grants: grantsOf(token),
    tenancy: {},
    createdAt,
    expiresAt: createdAt + 24 * HOUR,
    ...more,
  };
}
