import { randomUUID } from 'node:crypto';
import * as sdk from '@aws-sdk/client-secrets-manager';
import { HOUR, SECOND } from '../../core/clock.ts';
import { digest } from '../../core/digest.ts';
import { messageOf } from '../../core/errors.ts';
import type { Timing } from '../../core/retry.ts';
import { Sensitive } from '../../core/sensitive.ts';
import { decodeUtf8 } from '../../core/utf8.ts';
import { callAws, ignore } from './call.ts';
import { clientSettings } from './client-settings.ts';
import { skewOf } from './clock-skew.ts';
import { replicasIn, type Replica } from './replicas.ts';
import { regionOf } from './secret-arn.ts';

export const CURRENT = 'AWSCURRENT';
export const PENDING = 'AWSPENDING';
export const PREVIOUS = 'AWSPREVIOUS';
/** A version that is put with no label becomes current at once, so `replace` gives it this one. */
const STAGED = 'STEWARD_DELIVERY';
/** Reads are eventually consistent, so one that misses what was just written is repeated for this long. */
export const STALE_READ_PATIENCE = 3 * SECOND;

export interface Secret {
  readonly arn: string;
  readonly name: string;
  /** The version that holds each staging label. */
  readonly labels: ReadonlyMap<string, string>;
  readonly current: string | undefined;
  readonly previous: string | undefined;
  /** The version being rotated in. AWSPENDING may linger on the current version, and means nothing there. */
  readonly pending: string | undefined;
  /** No label has moved since. */
  readonly changedAt: number;
  readonly hasRotationFunction: boolean;
  /** The ARN of that function, even while rotation is turned off. */
  readonly rotationFunction: string | undefined;
  readonly isDeleted: boolean;
  /** The ARN, id or alias of the KMS key that it was given, if any. */
  readonly key?: string | undefined;
  readonly replicas: readonly Replica[];
}

export interface SecretVersion {
  readonly arn: string;
  readonly version: string;
  readonly value: Sensitive;
  /** Stored as `SecretBinary`. */
  readonly isBinary?: boolean;
  /** Its bytes are not UTF-8, so `value` holds them in base64. */
  readonly isEncoded?: boolean;
  readonly createdAt?: number | undefined;
}

interface LabelMove {
  readonly from: string | undefined;
  readonly to?: string;
}

type Command<Input extends sdk.ServiceInputTypes, Reply extends sdk.ServiceOutputTypes> = sdk.$Command<
  Input,
  Reply,
  sdk.SecretsManagerClientResolvedConfig,
  sdk.ServiceInputTypes,
  sdk.ServiceOutputTypes
>;

function contentOf({
  SecretString,
  SecretBinary,
}: sdk.GetSecretValueResponse): Omit<SecretVersion, 'arn' | 'version'> | undefined {
  if (SecretString !== undefined) return { value: new Sensitive(SecretString), isBinary: false };
  if (!SecretBinary) return undefined;
  const text = decodeUtf8(SecretBinary);
  const value = new Sensitive(text ?? Buffer.from(SecretBinary).toString('base64'));
  return { value, isBinary: true, isEncoded: text === undefined };
}

export type SecretReader = Pick<SecretStore, 'now' | 'describe' | 'read' | 'list'>;

/** The calls that Steward makes to Secrets Manager. */
export class SecretStore {
  /** By region, since a secret is known only in its own. */
  readonly #clients = new Map<string | undefined, sdk.SecretsManagerClient>();
  readonly #settings: sdk.SecretsManagerClientConfig;
  readonly #timing: Timing;
  #skew = 0;

  constructor(timing: Timing, settings: sdk.SecretsManagerClientConfig = {}) {
    this.#settings = settings;
    this.#timing = timing;
  }

  /** The time by AWS's clock, which dates a secret's changes. The host's own may be hours off. */
  now(): number {
    return this.#timing.clock.now() + this.#skew;
  }

  async describe(id: string): Promise<Secret | undefined> {
    const command = new sdk.DescribeSecretCommand({ SecretId: id });
    const reply = await this.#send('DescribeSecret', id, command).catch(ignore('ResourceNotFoundException'));
    if (!reply) return undefined;
    const versions = Object.entries(reply.VersionIdsToStages ?? {});
    const labels = new Map(
      versions.flatMap(([version, stages]) => stages.map((stage) => [stage, version] as const)),
    );
    const [current, pending] = [labels.get(CURRENT), labels.get(PENDING)];
    return {
      arn: reply.ARN ?? id,
      name: reply.Name ?? id,
      labels,
      current,
      previous: labels.get(PREVIOUS),
      pending: pending === current ? undefined : pending,
      changedAt: Math.max(reply.LastChangedDate?.getTime() ?? 0, reply.LastRotatedDate?.getTime() ?? 0),
      hasRotationFunction: Boolean(reply.RotationEnabled && reply.RotationLambdaARN),
      rotationFunction: reply.RotationLambdaARN,
      isDeleted: reply.DeletedDate !== undefined,
      key: reply.KmsKeyId,
      replicas: replicasIn(reply),
    };
  }

  /** The current version unless another is named. Nothing, if there is no such secret or that version has no value yet. */
  async read(id: string, version?: string): Promise<SecretVersion | undefined> {
    const which = version ? { VersionId: version } : { VersionStage: CURRENT };
    const command = new sdk.GetSecretValueCommand({ SecretId: id, ...which });
    const reply = await this.#send('GetSecretValue', id, command).catch(ignore('ResourceNotFoundException'));
    const content = reply && contentOf(reply);
    if (!content) return undefined;
    const createdAt = reply.CreatedDate?.getTime();
    return { ...content, arn: reply.ARN ?? id, version: reply.VersionId ?? '', createdAt };
  }

  /** The names that start with `prefix`. A secret may take five minutes to show. */
  async list(prefix: string): Promise<string[]> {
    const Filters = prefix ? [{ Key: 'name' as const, Values: [prefix] }] : undefined;
    const names: string[] = [];
    let NextToken: string | undefined;
    do {
      const command = new sdk.ListSecretsCommand({ Filters, MaxResults: 100, NextToken });
      const page = await this.#send('ListSecrets', `${prefix}*`, command);
      names.push(...(page.SecretList ?? []).flatMap(({ Name }) => (Name?.startsWith(prefix) ? Name : [])));
      NextToken = page.NextToken;
    } while (NextToken);
    return names;
  }

  /** Does nothing if the secret exists. */
  async create(name: string, description: string, value: string): Promise<void> {
    const command = new sdk.CreateSecretCommand({
      Name: name,
      Description: description,
      SecretString: value,
    });
    await this.#send('CreateSecret', name, command).catch(ignore('ResourceExistsException'));
  }

  /** Returns false if the version already holds another value. */
  async put(
    { arn, version, value }: SecretVersion,
    label: string,
    rotationToken?: Sensitive,
  ): Promise<boolean> {
    const command = new sdk.PutSecretValueCommand({
      SecretId: arn,
      ClientRequestToken: version,
      SecretString: value.reveal(),
      VersionStages: [label],
      RotationToken: rotationToken?.reveal(),
    });
    const reply = await this.#send('PutSecretValue', arn, command).catch(ignore('ResourceExistsException'));
    return reply !== undefined;
  }

  /**
   * Makes `value` current in place of the version `base`. Returns false if another write may have come first.
   *
   * A secret holds few versions, so writers that race must not each add one. All who start from one base, within an
   * hour, choose the same id: one of them stores its value, and any of them may publish that.
   */
  async replace(id: string, base: string | undefined, value: Sensitive): Promise<boolean> {
    const version = digest([STAGED, id, base, Math.floor(this.#timing.clock.now() / HOUR)], 32);
    const isOurs = await this.put({ arn: id, version, value }, STAGED);
    return (await this.#tryMove(id, CURRENT, { from: base, to: version })) && isOurs;
  }

  /** Moves a label, or removes it when there is no `to`. Returns false if it is no longer on `from`. */
  async moveLabel(arn: string, label: string, move: LabelMove): Promise<boolean> {
    if (await this.#tryMove(arn, label, move)) return true;
    // An earlier attempt whose reply was lost may have won.
    return (await this.describe(arn))?.labels.get(label) === move.to;
  }

  /** Has Secrets Manager run the secret's rotation function, unless it is doing so already. */
  async startRotation(arn: string, version: string = randomUUID()): Promise<void> {
    const command = new sdk.RotateSecretCommand({ SecretId: arn, ClientRequestToken: version });
    await this.#send('RotateSecret', arn, command).catch((error: unknown) => {
      if (!/previous rotation isn.t complete/i.test(messageOf(error))) throw error;
    });
  }

  close(): void {
    for (const client of this.#clients.values()) client.destroy();
  }

  /** A secret that is given by its name is in the caller's own region. */
  #clientFor(id: string): sdk.SecretsManagerClient {
    const region = regionOf(id);
    const known = this.#clients.get(region);
    if (known) return known;
    // Fetching credentials again could ask a person for a second code.
    const [first] = this.#clients.values();
    const credentials = first && { credentials: first.config.credentials };
    const client = new sdk.SecretsManagerClient({
      ...clientSettings(),
      ...this.#settings,
      ...credentials,
      ...(region && { region }),
    });
    // In the innermost step, where the reply that will become an error is still a reply.
    client.middlewareStack.add(
      (next) => async (request) => {
        const sentAt = Date.now();
        const result = await next(request);
        this.#skew = skewOf(result.response, sentAt, Date.now()) ?? this.#skew;
        return result;
      },
      { step: 'deserialize', priority: 'low' },
    );
    this.#clients.set(region, client);
    return client;
  }

  async #tryMove(arn: string, label: string, { from, to }: LabelMove): Promise<boolean> {
    const input = { SecretId: arn, VersionStage: label, RemoveFromVersionId: from, MoveToVersionId: to };
    const command = new sdk.UpdateSecretVersionStageCommand(input);
    const reply = await this.#send('UpdateSecretVersionStage', arn, command).catch(
      ignore('InvalidParameterException'),
    );
    return reply !== undefined;
  }

  #send<Input extends sdk.ServiceInputTypes, Reply extends sdk.ServiceOutputTypes>(
    action: string,
    id: string,
    command: Command<Input, Reply>,
  ): Promise<Reply> {
    const call = `Secrets Manager's ${action} of ${id}`;
    return callAws(this.#timing, call, (options) => this.#clientFor(id).send(command, options));
  }
}
