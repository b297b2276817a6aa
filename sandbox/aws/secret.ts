import { DAY } from '../../lib/core/clock.ts';
import { AwsFault } from './fault.ts';
import type { CreateSecret, RotateSecret } from './secret-requests.ts';

export const CURRENT = 'AWSCURRENT';
export const PENDING = 'AWSPENDING';
const PREVIOUS = 'AWSPREVIOUS';

export interface SecretIdentity {
  readonly ARN: string;
  readonly Name: string;
}

export interface ReplicaStatus {
  readonly Region: string;
  readonly KmsKeyId?: string | undefined;
  readonly Status: 'InSync' | 'InProgress' | 'Failed';
  readonly StatusMessage?: string;
}

export interface SecretMetadata extends Pick<CreateSecret, 'Description' | 'KmsKeyId' | 'Tags'> {
  CreatedDate: Date;
  LastChangedDate: Date;
  LastRotatedDate?: Date;
  DeletedDate?: Date;
  ReplicationStatus?: ReplicaStatus[];
  RotationEnabled?: boolean;
  RotationLambdaARN?: string;
  RotationRules?: RotateSecret['RotationRules'];
}

export interface SecretValue {
  readonly VersionId: string;
  readonly VersionStages: string[];
  readonly SecretString: string;
  readonly CreatedDate: Date;
}

/** One secret: its immutable versions, and the labels that each sit on one of them. */
export class Secret {
  readonly identity: SecretIdentity;
  readonly metadata: SecretMetadata;
  /** Called when a version becomes the current one. */
  onCurrent: ((version: string) => void) | undefined;
  /** The version that was created as `SecretBinary`, whose text is its bytes in base64. */
  binaryVersion: string | undefined;
  readonly #now: () => Date;
  readonly #versionQuota: number;
  /** A rotation's version has no value until its function puts one. */
  readonly #versions = new Map<string, { SecretString?: string; CreatedDate: Date }>();
  readonly #labels = new Map<string, string>();
  /** By region, the version that was current when a replica fell behind. */
  readonly #stuckAt = new Map<string, string | undefined>();

  constructor(
    identity: SecretIdentity,
    metadata: Partial<SecretMetadata>,
    now: () => Date,
    versionQuota: number,
  ) {
    this.identity = identity;
    this.metadata = { ...metadata, CreatedDate: now(), LastChangedDate: now() };
    this.#now = now;
    this.#versionQuota = versionQuota;
  }

  has(version: string): boolean {
    return this.#versions.has(version);
  }

  holderOf(label: string): string | undefined {
    return this.#labels.get(label);
  }

  /** The labels of each version that has any. */
  stages(): Record<string, string[]> {
    return Object.fromEntries([...this.#labels.values()].map((version) => [version, this.labelsOf(version)]));
  }

  labelsOf(version: string): string[] {
    return [...this.#labels.keys()].filter((label) => this.holderOf(label) === version).toSorted();
  }

  read(id: string | undefined, label: string | undefined): SecretValue {
    const version = id ?? this.holderOf(label ?? CURRENT);
    if (id && label && this.has(id) && this.holderOf(label) !== id) {
      const message = 'You provided a VersionStage that is not associated to the provided VersionId.';
      throw new AwsFault('InvalidRequestException', message);
    }
    const value = version ? this.#versions.get(version) : undefined;
    if (!version || value?.SecretString === undefined) {
      const wanted = id ? `VersionId: ${id}` : `staging label: ${label ?? CURRENT}`;
      const message = `Secrets Manager can't find the specified secret value for ${wanted}`;
      throw new AwsFault('ResourceNotFoundException', message);
    }
    const { SecretString, CreatedDate } = value;
    return { SecretString, CreatedDate, VersionId: version, VersionStages: this.labelsOf(version) };
  }

  write(version: string, value: string, labels: readonly string[] = [CURRENT]): void {
    const existing = this.#versions.get(version);
    if (existing?.SecretString === value) return;
    if (existing?.SecretString !== undefined) {
      const message = `You can't modify an existing version, you can only create a new version: ${version}`;
      throw new AwsFault('ResourceExistsException', message);
    }
    if (!existing) this.#makeRoom();
    this.#versions.set(version, { SecretString: value, CreatedDate: this.#now() });
    for (const label of this.holderOf(CURRENT) ? labels : [...labels, CURRENT]) this.attach(label, version);
  }

  /** Adds a replica, or changes its status. One that is not `InSync` gets no write, and no write fails for that. */
  setReplica(replica: ReplicaStatus): void {
    const { Region, Status } = replica;
    const others = this.metadata.ReplicationStatus?.filter((one) => one.Region !== Region) ?? [];
    this.metadata.ReplicationStatus = [...others, replica];
    if (Status === 'InSync') this.#stuckAt.delete(Region);
    else if (!this.#stuckAt.has(Region)) this.#stuckAt.set(Region, this.holderOf(CURRENT));
  }

  readReplica(region: string): SecretValue {
    return this.read(this.#stuckAt.get(region), undefined);
  }

  addPending(version: string): void {
    this.#makeRoom();
    this.#versions.set(version, { CreatedDate: this.#now() });
    this.attach(PENDING, version);
  }

  attach(label: string, version: string): void {
    const holder = this.holderOf(label);
    if (label === CURRENT && holder && holder !== version) this.#labels.set(PREVIOUS, holder);
    this.#labels.set(label, version);
    this.touch();
    if (label === CURRENT && holder !== version) this.onCurrent?.(version);
  }

  detach(label: string): void {
    this.#labels.delete(label);
    this.touch();
  }

  /** Moves on even under a clock that stands still, so that every change can be seen. */
  touch(): void {
    const next = Math.max(this.#now().getTime(), this.metadata.LastChangedDate.getTime() + 1);
    this.metadata.LastChangedDate = new Date(next);
  }

  /** At the quota, a new version takes the place of one that has no label and is over a day old. */
  #makeRoom(): void {
    if (this.#versions.size < this.#versionQuota) return;
    const dayAgo = this.#now().getTime() - DAY;
    const [oldest] =
      [...this.#versions].find(
        ([version, { CreatedDate }]) => CreatedDate.getTime() < dayAgo && this.labelsOf(version).length === 0,
      ) ?? [];
    if (!oldest) throw new AwsFault('LimitExceededException', 'The secret has too many versions.');
    this.#versions.delete(oldest);
  }
}
