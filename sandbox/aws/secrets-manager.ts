import { randomInt, randomUUID } from 'node:crypto';
import { DAY } from '../../lib/core/clock.ts';
import type { Conditions } from './conditions.ts';
import type { BusEvent } from './event-bus.ts';
import { AwsFault } from './fault.ts';
import type { LambdaFunction } from './lambda-function.ts';
import { byName, operation, pageOf } from './operations.ts';
import { Rotations } from './rotations.ts';
import * as Request from './secret-requests.ts';
import {
  CURRENT,
  PENDING,
  Secret,
  type SecretIdentity,
  type SecretMetadata,
  type SecretValue,
} from './secret.ts';

const SUFFIX_LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789';

interface Surroundings {
  /** What comes before the name in a secret's ARN. */
  readonly arnPrefix: string;
  readonly now: () => Date;
  readonly findFunction: (arn: string) => LambdaFunction | undefined;
  readonly conditions: Conditions;
}

type Reply<Fields = unknown> = SecretIdentity & Fields;

/** The operations of Secrets Manager that Steward uses, in the API's own shapes. */
export class SecretsManager {
  /** Gets what Secrets Manager sends to the default bus. */
  onEvent: ((event: BusEvent) => void) | undefined;
  readonly #aws: Surroundings;
  readonly #rotations: Rotations;
  readonly #secrets = new Map<string, Secret>();

  constructor(aws: Surroundings) {
    this.#aws = aws;
    this.#rotations = new Rotations(aws.now, aws.conditions);
  }

  readonly perform = byName({
    CreateSecret: operation(Request.CreateSecret, (input) => this.createSecret(input)),
    DescribeSecret: operation(Request.DescribeSecret, (input) => this.describeSecret(input)),
    ListSecrets: operation(Request.ListSecrets, (input) => this.listSecrets(input)),
    GetSecretValue: operation(Request.GetSecretValue, (input) => this.#getStringOrBinary(input)),
    PutSecretValue: operation(Request.PutSecretValue, (input) => this.putSecretValue(input)),
    UpdateSecretVersionStage: operation(Request.UpdateSecretVersionStage, (input) =>
      this.updateSecretVersionStage(input),
    ),
    RotateSecret: operation(Request.RotateSecret, (input) => this.rotateSecret(input)),
    DeleteSecret: operation(Request.DeleteSecret, (input) => this.deleteSecret(input)),
  });

  createSecret(input: Request.CreateSecret): Reply<{ VersionId?: string }> {
    const {
      Name,
      SecretString,
      SecretBinary,
      ClientRequestToken: VersionId = randomUUID(),
      ...metadata
    } = input;
    const existing = this.#secrets.get(Name);
    if (existing?.metadata.DeletedDate) {
      throw invalidRequest('A secret with this name is already scheduled for deletion.');
    }
    if (existing && !existing.has(VersionId)) {
      throw new AwsFault(
        'ResourceExistsException',
        `The operation failed because the secret ${Name} already exists.`,
      );
    }
    const ARN = `${this.#aws.arnPrefix}${Name}-${randomSuffix()}`;
    const secret =
      existing ?? new Secret({ ARN, Name }, metadata, this.#aws.now, this.#aws.conditions.versionQuota);
    secret.onCurrent = (versionId) =>
      this.onEvent?.({
        source: 'aws.secretsmanager',
        'detail-type': 'Secret Label Updated',
        detail: { name: Name, labelUpdated: CURRENT, versionId },
      });
    this.#secrets.set(Name, secret);
    const value = SecretString ?? SecretBinary;
    if (value === undefined) return secret.identity;
    secret.write(VersionId, value);
    if (SecretString === undefined) secret.binaryVersion = VersionId;
    return { ...secret.identity, VersionId };
  }

  describeSecret(
    input: Request.DescribeSecret,
  ): Reply<SecretMetadata & { VersionIdsToStages?: Record<string, string[]> }> {
    const secret = this.#get(input.SecretId);
    const stages = secret.stages();
    const versions = Object.keys(stages).length > 0 ? { VersionIdsToStages: stages } : {};
    return { ...secret.identity, ...secret.metadata, ...versions };
  }

  listSecrets({ Filters, MaxResults = 100, NextToken: token }: Request.ListSecrets): object {
    const matching = [...this.#secrets.values()]
      .filter(({ metadata }) => !metadata.DeletedDate)
      .map(({ identity }) => identity)
      .filter(({ Name }) => Name.startsWith(Filters?.[0].Values[0] ?? ''));
    const [SecretList, NextToken] = pageOf(matching, MaxResults, token);
    return { SecretList, NextToken };
  }

  getSecretValue({ SecretId, VersionId, VersionStage }: Request.GetSecretValue): Reply<SecretValue> {
    const secret = this.#getLive(SecretId);
    return { ...secret.identity, ...secret.read(VersionId, VersionStage) };
  }

  putSecretValue(input: Request.PutSecretValue): Reply<{ VersionId: string; VersionStages: string[] }> {
    const { SecretId, SecretString, VersionStages, ClientRequestToken: VersionId = randomUUID() } = input;
    const secret = this.#getLive(SecretId);
    secret.write(VersionId, SecretString, VersionStages);
    return { ...secret.identity, VersionId, VersionStages: secret.labelsOf(VersionId) };
  }

  updateSecretVersionStage(input: Request.UpdateSecretVersionStage): Reply {
    const { SecretId, VersionStage: label, MoveToVersionId: to, RemoveFromVersionId: from } = input;
    const secret = this.#getLive(SecretId);
    const holder = secret.holderOf(label);
    if (!from && !to) throw invalidParameter('You must give MoveToVersionId, RemoveFromVersionId or both.');
    if (from && from !== holder) {
      throw invalidParameter(`Staging label ${label} is not attached to version ${from}.`);
    }
    if (!from && holder && holder !== to) {
      throw invalidParameter(
        `Staging label ${label} is currently attached to version ${holder}, so you must explicitly reference that version in RemoveFromVersionId.`,
      );
    }
    if (!to && label === CURRENT) throw invalidParameter(`You can only move ${CURRENT} to another version.`);
    if (to && !secret.has(to)) throw notFound(`secret value for VersionId: ${to}`);

    if (to) secret.attach(label, to);
    else secret.detach(label);
    return secret.identity;
  }

  rotateSecret(input: Request.RotateSecret): Reply<{ VersionId: string }> {
    const { SecretId, RotationRules, ClientRequestToken: VersionId = randomUUID() } = input;
    const secret = this.#getLive(SecretId);
    const arn = input.RotationLambdaARN ?? secret.metadata.RotationLambdaARN;
    if (!arn) throw invalidRequest('No Lambda rotation function ARN is associated with this secret.');
    const found = this.#aws.findFunction(arn);
    if (!found) {
      throw new AwsFault(
        'AccessDeniedException',
        'Secrets Manager cannot invoke the specified Lambda function.',
      );
    }
    // A deployment may replace the function between two attempts.
    const rotator = (): LambdaFunction => this.#aws.findFunction(arn) ?? found;
    if (secret.has(VersionId)) return { ...secret.identity, VersionId }; // The same request, sent again.

    const pending = secret.holderOf(PENDING);
    if (pending && pending !== secret.holderOf(CURRENT)) {
      this.#rotations.rotate(secret, pending, rotator);
      throw invalidRequest("A previous rotation isn't complete. That rotation will be reattempted.");
    }

    secret.addPending(VersionId);
    Object.assign(
      secret.metadata,
      { RotationEnabled: true, RotationLambdaARN: arn },
      RotationRules && { RotationRules },
    );
    if (input.RotateImmediately === false) this.#rotations.test(secret, VersionId, rotator);
    else this.#rotations.rotate(secret, VersionId, rotator);
    return { ...secret.identity, VersionId };
  }

  /** Turns rotation off. Its settings stay, and so does a pending label. Steward itself never calls it. */
  cancelRotateSecret({ SecretId }: Request.DescribeSecret): Reply {
    const secret = this.#getLive(SecretId);
    secret.metadata.RotationEnabled = false;
    secret.touch();
    return secret.identity;
  }

  deleteSecret(input: Request.DeleteSecret): Reply<{ DeletionDate: Date }> {
    const { SecretId, RecoveryWindowInDays: days, ForceDeleteWithoutRecovery: force } = input;
    if (force && days)
      throw invalidParameter("You can't use ForceDeleteWithoutRecovery with RecoveryWindowInDays.");
    const secret = force ? this.#get(SecretId) : this.#getLive(SecretId);
    const now = this.#aws.now();
    secret.metadata.DeletedDate = now;
    secret.touch();
    if (force) this.#secrets.delete(secret.identity.Name);
    return {
      ...secret.identity,
      DeletionDate: new Date(now.getTime() + (force ? 0 : (days ?? 30) * DAY)),
    };
  }

  /** What a person, or a fault, does to a secret's replicas. */
  replicasOf(id: string): Pick<Secret, 'setReplica' | 'readReplica'> {
    return this.#get(id);
  }

  /** Resolves once no rotation is running, whether they succeeded or gave up. */
  idle(): Promise<void> {
    return this.#rotations.idle();
  }

  stop(): Promise<void> {
    return this.#rotations.stop();
  }

  /** The ARN that IAM would check for `id`. A secret that does not exist gets a suffix all the same. */
  arnOf(id: string): string {
    return (
      this.#find(id)?.identity.ARN ?? (id.startsWith('arn:') ? id : `${this.#aws.arnPrefix}${id}-XXXXXX`)
    );
  }

  #getStringOrBinary(input: Request.GetSecretValue): object {
    const { SecretString: value, ...reply } = this.getSecretValue(input);
    const isBinary = this.#get(input.SecretId).binaryVersion === reply.VersionId;
    return { ...reply, [isBinary ? 'SecretBinary' : 'SecretString']: value };
  }

  #find(id: string): Secret | undefined {
    const { arnPrefix } = this.#aws;
    if (!id.startsWith(arnPrefix)) return this.#secrets.get(id);
    const name = id.slice(arnPrefix.length);
    const exact = this.#secrets.get(name.replace(/-\w{6}$/, ''));
    return exact?.identity.ARN === id ? exact : this.#secrets.get(name);
  }

  #get(id: string): Secret {
    const secret = this.#find(id);
    if (!secret) throw notFound('secret.');
    return secret;
  }

  #getLive(id: string): Secret {
    const secret = this.#get(id);
    if (secret.metadata.DeletedDate) {
      throw invalidRequest(
        "You can't perform this operation on the secret because it was marked for deletion.",
      );
    }
    return secret;
  }
}

const randomSuffix = (): string =>
  Array.from({ length: 6 }, () => SUFFIX_LETTERS.charAt(randomInt(SUFFIX_LETTERS.length))).join('');

const invalidRequest = (message: string): AwsFault => new AwsFault('InvalidRequestException', message);
const invalidParameter = (message: string): AwsFault => new AwsFault('InvalidParameterException', message);
const notFound = (what: string): AwsFault =>
  new AwsFault('ResourceNotFoundException', `Secrets Manager can't find the specified ${what}`);
