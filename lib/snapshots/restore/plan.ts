// All that a restore reads and checks before it asks. Nothing here writes.

import { DAY } from '../../core/clock.ts';
import { StewardError } from '../../core/errors.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { ownSecretOf, type Cluster } from '../../manifest/cluster.ts';
import { credentialToken, type DeclaredToken } from '../../manifest/declared-tokens.ts';
import { VARIABLES } from '../../manifest/environment.ts';
import { select } from '../../manifest/selection.ts';
import type { HostVolumeDeclaration } from '../../manifest/volumes.ts';
import { maySend, mintedElsewhere } from '../../run/origin.ts';
import type { Reader } from '../../run/run.ts';
import type { Reference } from '../../values/references.ts';
import { requireWayIn, type SavedCredential } from '../credential.ts';
import type { Snapshot } from '../layout.ts';
import { unmendedReset } from '../retention.ts';
import { requirePrivate } from '../save.ts';
import { requireWhole } from '../send.ts';
import type { SnapshotStore } from '../store.ts';
import { checkEntrance, findEntrance, type Entrance } from './entrance.ts';
import { findLosses, type Loss } from './losses.ts';
import { readRecord, type RestoreRecord } from './record.ts';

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
  /** The last restore, as the plan found it. */
  readonly last: RestoreRecord | undefined;
  /** That restore, if it did not finish. */
  readonly unfinished: RestoreRecord | undefined;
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

/** For a run that names no snapshot. It goes on with the one that the last run chose, although a newer one may exist. */
function chooseId(
  reader: Reader,
  { name }: Cluster,
  snapshots: readonly Snapshot[],
  unfinished: RestoreRecord | undefined,
): string | undefined {
  const orAnother = `or another from \`steward snapshot list ${name}\``;
  if (unfinished) {
    if (reader.secrets.now() - unfinished.began < DAY) return unfinished.snapshot;
    throw new StewardError(
      'ambiguous',
      `A restore of ${unfinished.snapshot} began more than a day ago, and never finished`,
      { remedy: `Name that snapshot to finish it, ${orAnother}.` },
    );
  }
  const reset = unmendedReset(snapshots);
  if (!reset) return undefined;
  throw new StewardError('ambiguous', `The newest snapshot was saved after ${name} lost its state`, {
    remedy: `Name ${reset.before.id}, which is the last one before that, ${orAnother}.`,
  });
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

/** The credential that a restore mints before it sends is in no snapshot, so it is refused once one has arrived. */
const hasArrived = ({ stage }: RestoreRecord, { by }: Entrance): boolean =>
  by === 'snapshot' || (by === 'credential' && stage === 'restored');

export async function planRestore(reader: Reader, request: RestoreRequest): Promise<RestorePlan> {
  const { cluster, store, exported, moved = false, again } = request;
  const credential = credentialOf(cluster);
  const held = heldVolumes(request);
  const [last, snapshots] = await Promise.all([readRecord(store), store.list()]);
  const unfinished = last?.stage === 'finished' ? undefined : last;
  const snapshot = store.pick(snapshots, request.id ?? chooseId(reader, cluster, snapshots, unfinished));
  const saved = await store.credentialOf(snapshot);
  checkOrigin(request, snapshot, saved);

  // The credential of the last run's snapshot may be the only token that the cluster accepts.
  const begun = snapshots.find(({ id }) => id === unfinished?.snapshot);
  const others = begun && begun !== snapshot ? [await store.credentialOf(begun)] : [];
  const keys = { saved: [saved, ...others].map(({ secret_id }) => secret_id), exported };
  const entrance = await findEntrance(reader, credential, keys);
  const plan = { credential, store, snapshot, saved: saved.secret_id, entrance, held, last, unfinished };
  if (unfinished && begun === snapshot && hasArrived(unfinished, entrance) && !again)
    return { ...plan, resumed: unfinished, losses: [] };

  requireWayIn(snapshot, saved, reader.secrets.now());
  // The present state is saved first. Empty servers have none, and need not wait for the bucket to be put right.
  if (entrance.token) await requirePrivate(store);
  await checkEntrance(reader, credential, entrance, moved);
  await requireWhole(store, snapshot);
  const losses = entrance.token
    ? await findLosses(reader, { ...cluster, credential: entrance.token }, Date.parse(snapshot.time))
    : [];
  return { ...plan, resumed: undefined, losses };
}
