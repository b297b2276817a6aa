import { sectionsOf } from '../manifest/acl.ts';
import type { Cluster, Manifest } from '../manifest/cluster.ts';
import { accessOf } from '../manifest/declared-access.ts';
import type { RotationSchedule } from '../manifest/rotation.ts';
import type { Change, FieldChange } from '../reconcile/plan.ts';
import { compare } from '../sync/compare.ts';
import { declarationsOf } from '../sync/declared.ts';
import { compareTerms, declaredTerms } from '../tokens/terms.ts';
import { formatDuration } from '../values/durations.ts';
import { withReferencesAsText } from '../values/references.ts';
import { showSize } from '../volumes/common/step.ts';
import { accessFields } from './access.ts';
import { estateOf, markTokensSince, tokensIn } from './marks.ts';
import { diffObjects } from './objects.ts';

interface Diff {
  readonly changes: Change[];
  readonly tokens: Change[];
  readonly warnings: string[];
}

/** One manifest's side of a cluster. */
interface Side {
  readonly manifest: Manifest;
  readonly cluster: Cluster | undefined;
}

const fieldsBetween = (before: object | undefined, after: object | undefined): FieldChange[] =>
  compare({}, before && withReferencesAsText(before), after && withReferencesAsText(after));

/** The changes between two sets of things by name. */
function changesBetween<T>(
  subject: Pick<Change, 'cluster' | 'kind'>,
  [before, after]: readonly ReadonlyMap<string, T>[],
  fieldsOf: (was: T | undefined, is: T | undefined) => FieldChange[],
): Change[] {
  return [...new Set([...(after?.keys() ?? []), ...(before?.keys() ?? [])])].flatMap((name): Change[] => {
    const [was, is] = [before?.get(name), after?.get(name)];
    const fields = fieldsOf(was, is);
    if (fields.length === 0) return [];
    if (!was) return [{ ...subject, name, action: 'create', fields }];
    return [{ ...subject, name, action: is ? 'update' : 'delete', fields }];
  });
}

const showRotation = ({ schedule, sweepDriven, interval, window, grace }: RotationSchedule): object => ({
  ...(sweepDriven || schedule.startsWith('rate') ? { every: formatDuration(interval) } : { schedule }),
  window: formatDuration(window),
  grace: formatDuration(grace),
});

/** How Steward reaches and treats a cluster: all its keys that declare no objects. */
function settingsOf({ cluster }: Side): Map<string, object> {
  if (!cluster) return new Map();
  const others = new Set([
    'name',
    'tokens',
    'access',
    'volumes',
    'csiVolumes',
    ...sectionsOf(cluster).map(({ key }) => key),
  ]);
  const settings = Object.fromEntries(Object.entries(cluster).filter(([key]) => !others.has(key)));
  const credentialRotation =
    typeof cluster.credentialRotation === 'object'
      ? showRotation(cluster.credentialRotation)
      : cluster.credentialRotation;
  return new Map([['settings', { ...settings, credentialRotation }]]);
}

/** By declaration, since only the cluster knows which nodes each one covers. */
function volumesOf({ cluster }: Side, section: 'volumes' | 'csiVolumes'): Map<string, object> {
  const volumes = cluster?.type === 'nomad' ? cluster[section] : [];
  const shown = ([key, value]: [string, unknown]): unknown[] => [
    key,
    key.startsWith('capacity') && typeof value === 'number' ? showSize(value) : value,
  ];
  return new Map(
    volumes.map(({ key, ...volume }) => [key, Object.fromEntries(Object.entries(volume).map(shown))]),
  );
}

interface TokenSide {
  readonly terms: ReturnType<typeof declaredTerms>;
  /** What can change without a new token. */
  readonly handling: object;
}

function tokensOf({ manifest, cluster }: Side): Map<string, TokenSide> {
  return new Map(
    tokensIn(manifest, cluster).map((token) => {
      const handling = {
        secret: token.secret,
        owner: token.spec.owner,
        rotation: showRotation(token.spec.rotation),
      };
      return [token.key, { terms: declaredTerms(token), handling }];
    }),
  );
}

function tokenFields(was: TokenSide | undefined, is: TokenSide | undefined): FieldChange[] {
  if (!is) return fieldsBetween({ ...was?.terms, ...was?.handling }, undefined);
  // Whoever can read the new secret gets the token.
  const handling = fieldsBetween(was?.handling, is.handling).map((edit): FieldChange =>
    was && edit.field === 'secret' ? { ...edit, widens: true } : edit,
  );
  return [...compareTerms(was?.terms, is.terms), ...handling];
}

const leftIf = (change: Change, how: Pick<Change, 'left' | 'grantsAccess'>): Change =>
  change.action === 'delete' ? { ...change, ...how } : change;

function diffAccess(name: string, earlier: Cluster | undefined, cluster: Cluster | undefined): Change[] {
  const either = cluster ?? earlier;
  if (!either) return [];
  const estate = estateOf(either, earlier, cluster);
  const entries = [earlier, cluster].map((one) => new Map(accessOf(one).map((entry) => [entry.key, entry])));
  return changesBetween({ cluster: name, kind: 'access' }, entries, (was, is) =>
    accessFields(estate, was, is),
  );
}

function diffCluster(name: string, sides: readonly [Side, Side], prune: boolean): Diff {
  const [base, { manifest, cluster }] = sides;
  const between = (kind: string, of: (side: Side) => Map<string, object>): Change[] =>
    changesBetween({ cluster: name, kind }, sides.map(of), fieldsBetween);
  const earlier = base.cluster?.type === cluster?.type ? base.cluster : undefined;
  const objects = cluster
    ? diffObjects(earlier, declarationsOf(manifest, cluster, sectionsOf(cluster), { prune }))
    : [];
  const volumes = [
    ...between('host volume', (side) => volumesOf(side, 'volumes')),
    ...between('CSI volume', (side) => volumesOf(side, 'csiVolumes')),
  ];
  const tokens = changesBetween({ cluster: name, kind: 'token' }, sides.map(tokensOf), tokenFields);
  if (cluster) markTokensSince(earlier, manifest, cluster, tokens);
  const keepsTokens = !cluster || (!prune && cluster.prune === false);
  const left = cluster ? 'The cluster has `prune: false`.' : 'Its cluster is no longer declared.';
  return {
    changes: [
      ...between('cluster', settingsOf),
      ...objects,
      ...diffAccess(name, cluster ? earlier : base.cluster, cluster),
      ...volumes.map((change) => leftIf(change, { left: 'Steward never deletes a volume.' })),
    ],
    tokens: keepsTokens ? tokens.map((change) => leftIf(change, { left, grantsAccess: true })) : tokens,
    warnings: cluster ? [] : [`${name} is no longer declared. All that Steward made there stays.`],
  };
}

/** What changes from one manifest to another. It reads no cluster and no secret. */
export function diffManifests(base: Manifest, manifest: Manifest, prune: boolean): Diff {
  const names = new Set([...manifest.clusters, ...base.clusters].map(({ name }) => name));
  const sideOf = (of: Manifest, name: string): Side => ({
    manifest: of,
    cluster: of.clusters.find((one) => one.name === name),
  });
  const diffs = [...names].map((name) =>
    diffCluster(name, [sideOf(base, name), sideOf(manifest, name)], prune),
  );
  const renamed = `The name changes from ${base.name} to ${manifest.name}. That is another deployment, which owns nothing of the first.`;
  return {
    changes: diffs.flatMap(({ changes }) => changes),
    tokens: diffs.flatMap(({ tokens }) => tokens),
    warnings: [
      ...(base.name === manifest.name ? [] : [renamed]),
      ...diffs.flatMap(({ warnings }) => warnings),
    ],
  };
}
