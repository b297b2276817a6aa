// All that a restore reads and checks before it asks. Nothing here writes.

import { DAY } from '../../core/clock.ts';
import { hasCode, StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { ownSecretOf, type Cluster } from '../../manifest/cluster.ts';
import { credentialToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { VARIABLES } from '../../manifest/environment.ts';
import { select } from '../../manifest/selection.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { maySend, mintedElsewhere } from '../../run/origin.ts';
import type { Reader } from '../../run/run.ts';
import type { Reference } from '../../values/references.ts';
import type { Snapshot } from '../layout.ts';
import { requireWhole } from '../send.ts';
import type { SavedCredential, SnapshotStore } from '../store.ts';
import { checkEntrance, findEntrance, type Entrance } from './entrance.ts';
import { findLosses, type Loss } from './losses.ts';
import { readUnfinished, type RestoreRecord } from './record.ts';

export interface RestoreRequest {
  readonly cluster: Cluster;
  readonly store: SnapshotStore;
  readonly id?: string | undefined;
  /** The token in the operator's shell. */
  readonly exported?: Reference | undefined;
  /** The servers are the cluster's, although the snapshot and the secrets name another address. */
  readonly moved?: boolean | undefined;
  /** Send the snapshot even if an unfinished restore has. */
  readonly again?: boolean | undefined;
  /** The keys of the host volumes that may be made anew. */
  readonly acceptEmpty?: readonly string[] | undefined;
}

export interface RestorePlan {
  readonly credential: DeclaredToken;
  readonly store: SnapshotStore;
  readonly snapshot: Snapshot;
  /** The token that works in the snapshot. */
  readonly saved: Sensitive;
  readonly entrance: Entrance;
  /** The volumes that the snapshot must know of, since no empty one may take their place. */
  readonly held: readonly HostVolumeDeclaration[];
  /** A restore that did not finish, and whose snapshot the cluster now holds. */
  readonly earlier: RestoreRecord | undefined;
  /** That restore, if all that is left is to finish it. Nothing is then sent, and nothing is lost. */
  readonly resumed: RestoreRecord | undefined;
  readonly losses: readonly Loss[];
}

function credentialOf(cluster: Cluster): DeclaredToken {
  const secret = ownSecretOf(cluster.credential);
  if (secret) return credentialToken(cluster, secret);
  throw new StewardError('no-secret', `A restore needs a secret for the new credential of ${cluster.name}`, {
    remedy:
      'Give it `credential: { secret: NAME }`, with no `field`. The folder of its snapshots changes with that, so note it from `steward snapshot list` first, and pass it as --from.',
  });
}

function heldVolumes({ cluster, acceptEmpty = [] }: RestoreRequest): HostVolumeDeclaration[] {
  const volumes = cluster.type === 'nomad' ? cluster.volumes : [];
  const accepted = acceptEmpty.map((key) => select('host volume', key, volumes, (one) => one.key));
  // An on-demand volume is made only when somebody asks for it.
  return volumes.filter((one) => one.whenNodeLost === 'hold' && !one.onDemand && !accepted.includes(one));
}

/** A run that names no snapshot goes on with the one that the last run chose, although a newer one may have been saved. */
function idOf(reader: Reader, { id, cluster }: RestoreRequest, last?: RestoreRecord): string | undefined {
  if (id !== undefined || !last) return id;
  if (reader.secrets.now() - last.began < DAY) return last.snapshot;
  throw new StewardError(
    'ambiguous',
    `A restore of ${last.snapshot} began more than a day ago, and never finished`,
    { remedy: `Name that snapshot to finish it, or another from \`steward snapshot list ${cluster.name}\`.` },
  );
}

/** R7: neither the snapshot nor its credential goes to another cluster. */
function checkOrigin({ cluster, moved }: RestoreRequest, { id }: Snapshot, saved: SavedCredential): void {
  if (saved.type !== cluster.type) {
    throw new StewardError(
      'other-cluster',
      `${id} is a snapshot of ${saved.type}, and not of ${cluster.type}`,
      {
        remedy: "Check --from, and the cluster's `type`.",
      },
    );
  }
  const elsewhere = mintedElsewhere(cluster, saved);
  if (!elsewhere || (moved && maySend(cluster, saved))) return;
  throw new StewardError(
    'other-cluster',
    `${id} is a snapshot of ${elsewhere}, where ${cluster.name} is not`,
    {
      remedy: cluster.isAddressFromShell
        ? `Correct ${VARIABLES[cluster.type].address}. If the cluster has moved, give it its \`address\` in the manifest, and pass --moved.`
        : 'If it is the same cluster at a new address, pass --moved.',
    },
  );
}

/** The credential of the last run's snapshot, which may be the only token that the cluster accepts. */
async function savedWith(store: SnapshotStore, last: RestoreRecord | undefined): Promise<Sensitive[]> {
  if (!last) return [];
  try {
    return [(await store.credentialOf(await store.find(last.snapshot))).secret_id];
  } catch (error) {
    if (hasCode(error, 'no-snapshot')) return [];
    throw error;
  }
}

/** The credential that a restore mints before it sends is in no snapshot, so it is refused once one has arrived. */
const hasArrived = ({ stage }: RestoreRecord, { by }: Entrance): boolean =>
  by === 'snapshot' || (by === 'credential' && stage === 'restored');

export async function planRestore(reader: Reader, request: RestoreRequest): Promise<RestorePlan> {
  const { cluster, store, exported, moved = false, again } = request;
  const credential = credentialOf(cluster);
  const held = heldVolumes(request);
  const last = await readUnfinished(store);
  const snapshot = await store.find(idOf(reader, request, last));
  const saved = await store.credentialOf(snapshot);
  checkOrigin(request, snapshot, saved);

  const isSame = last?.snapshot === snapshot.id;
  const others = isSame ? [] : await savedWith(store, last);
  const entrance = await findEntrance(reader, credential, { saved: [saved.secret_id, ...others], exported });
  const earlier = last && hasArrived(last, entrance) ? last : undefined;
  const plan = { credential, store, snapshot, saved: saved.secret_id, entrance, held, earlier };
  if (earlier && isSame && !again) return { ...plan, resumed: earlier, losses: [] };

  await checkEntrance(reader, credential, entrance, moved);
  await requireWhole(store, snapshot);
  const losses = entrance.token
    ? await findLosses(reader, { ...cluster, credential: entrance.token }, Date.parse(snapshot.time))
    : [];
  return { ...plan, resumed: undefined, losses };
}
