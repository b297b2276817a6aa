import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { regionOf } from '../../lib/clients/aws/secret-arn.ts';
import { packagePath } from '../../lib/core/package-root.ts';
import type { StoredBucket } from '../../sandbox/aws/s3.ts';
import { AwsFault, type Aws, type AwsCall, type LambdaFunction } from '../../sandbox/aws/stand-in.ts';
import { grantsIn, permits, type Grant, type Request } from './iam.ts';
import type { SharedClock } from './shared-clock.ts';
import { ACCOUNT, dependenciesOf, evaluate, REGION, type Synthesized } from './synthesize.ts';

const KEY_ACTIONS = {
  'secretsmanager:GetSecretValue': ['kms:Decrypt'],
  'secretsmanager:PutSecretValue': ['kms:GenerateDataKey', 'kms:Decrypt'],
};

const MAX_ANSWER_BYTES = 4096;
const POLICY_TYPES = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy'];
/** The other functions wait for real nodes, so they keep real time. */
const ON_SHARED_CLOCK = /-(rotate-token|sweep-tokens|sync-acl)(:|$)/;

type Template = Pick<Synthesized, 'resources' | 'directory'>;

interface StackOptions {
  readonly parameters?: Record<string, string>;
  readonly clock?: SharedClock;
  /** How long a new grant takes to apply, on that clock. */
  readonly policyDelay?: number;
}

interface Deployed {
  readonly Type: string;
  readonly DeletionPolicy?: string;
  readonly properties: any;
  readonly attributes: Record<string, string>;
}

/** Deploys templates into the sandbox as CloudFormation would, and holds every function to its role. */
export class SandboxStack {
  readonly deployed = new Map<string, Deployed>();
  /** By name. A version is `name:number`. */
  readonly functions = new Map<string, LambdaFunction>();
  /** Those too that a deployment has replaced. */
  readonly everyFunction: LambdaFunction[] = [];
  /** All that IAM was asked, by the role that asked. */
  readonly requests: (Request & { role: string; allowed: boolean })[] = [];
  /** Those too that the stack has left behind. */
  readonly buckets = new Map<string, StoredBucket>();
  readonly #bucketKeys = new Map<unknown, string | undefined>();
  readonly #aws: Aws;
  readonly #node: string;
  readonly #options: StackOptions;
  /** When each grant of each role was first deployed. */
  readonly #grantedAt = new Map<string, number>();
  /** By name, as in `functions`. */
  readonly #sources = new Map<string, { properties: any; directory: string }>();
  /** The versions that Lambda has made inactive. */
  readonly #idle = new Set<string>();
  #directory = '';
  #versions = 0;

  constructor(aws: Aws, node: string, options: StackOptions = {}) {
    this.#aws = aws;
    this.#node = node;
    this.#options = options;
    aws.intercept = (call) => this.#authorise(call);
  }

  ofType(type: string) {
    return [...this.deployed].filter(([, { Type }]) => Type === type).map(([id, one]) => ({ id, ...one }));
  }

  grantsOf(role: string): Grant[] {
    const inline = this.deployed.get(role)?.properties.Policies ?? [];
    const attached = POLICY_TYPES.flatMap((type) => this.ofType(type))
      .map(({ properties }) => properties)
      .filter(({ Roles }) => Roles.includes(role));
    return [...inline, ...attached].flatMap(({ PolicyDocument }) => grantsIn(PolicyDocument));
  }

  /** What two weeks with no deployment do in a VPC, where only `$LATEST` is invoked. */
  idleVersions(): void {
    for (const [name, version] of this.functions) {
      if (!/:\d+$/.test(name)) continue;
      version.deactivate();
      this.#idle.add(name);
    }
  }

  /** Creates or updates the stack. A failure rolls it back, and is then thrown. */
  async deploy(next: Template, previous?: Template): Promise<void> {
    const existed = new Set(this.deployed.keys());
    try {
      await this.#converge(next);
      this.#removeAllBut(next, ['Retain', 'RetainExceptOnCreate']);
    } catch (error) {
      if (existed.size > 0) {
        await this.#converge(previous!).catch((cause) => {
          throw new Error(`UPDATE_ROLLBACK_FAILED: ${cause.message}`, { cause: error });
        });
      }
      this.#removeAllBut(previous, ['Retain']);
      throw error;
    }
  }

  async #converge({ resources, directory }: Template): Promise<void> {
    this.#directory = directory;
    const done = new Set<string>();
    const visit = async (id: string) => {
      if (done.has(id) || !resources[id]) return;
      done.add(id);
      for (const parent of dependenciesOf(resources[id])) await visit(parent);
      await this.#put(id, resources[id]);
    };
    // What starts work goes as early as the template allows, last step first, so that a missing dependency shows.
    const ids = Object.keys(resources);
    for (const pattern of [/VolumesRun/, /SweepTokensRun/, /Rotation/, /./])
      for (const id of ids.filter((one) => pattern.test(one))) await visit(id);
  }

  async #put(id: string, { Type, Properties = {}, DeletionPolicy }): Promise<void> {
    const properties = evaluate(Properties, (of, attribute) => {
      const known = this.deployed.get(of)?.attributes;
      return (
        this.#options.parameters?.[of] ?? known?.[attribute] ?? `arn:aws:stub:${REGION}:${ACCOUNT}:${of}`
      );
    });
    const before = this.deployed.get(id);
    if (isDeepStrictEqual(before?.properties, properties)) return;
    // A rollback also updates the resource whose own update failed.
    if (before) this.deployed.set(id, { ...before, properties });
    const attributes = (await this.#apply(id, Type, properties, before)) ?? {};
    this.deployed.set(id, { Type, DeletionPolicy, properties, attributes });
  }

  async #apply(id: string, type: string, properties, before?: Deployed) {
    const { secrets } = this.#aws;
    switch (type) {
      case 'AWS::IAM::Role':
        return { Ref: id, Arn: id };
      case 'AWS::IAM::Policy':
      case 'AWS::IAM::ManagedPolicy':
        for (const grant of grantsIn(properties.PolicyDocument)) {
          const key = JSON.stringify([properties.Roles[0], grant]);
          if (!this.#grantedAt.has(key)) this.#grantedAt.set(key, this.#now());
        }
        return undefined;
      case 'AWS::Lambda::Function': {
        const name = properties.FunctionName ?? id;
        const source = { properties, directory: this.#directory };
        this.#sources.set(`${name}:$LATEST`, source);
        for (const { properties: alias } of this.ofType('AWS::Lambda::Alias'))
          if (alias.FunctionName === name && alias.FunctionVersion === '$LATEST')
            this.#start(`${name}:${alias.Name}`, source);
        return { Ref: name, Arn: this.#start(name, source).arn };
      }
      case 'AWS::Lambda::Version': {
        const { FunctionName: name } = properties;
        const Version = String(++this.#versions);
        return { Ref: this.#start(`${name}:${Version}`, this.#sources.get(name)!).arn, Version };
      }
      case 'AWS::Lambda::Alias': {
        const { FunctionName: name, FunctionVersion, Name } = properties;
        const alias = this.#start(`${name}:${Name}`, this.#sources.get(`${name}:${FunctionVersion}`)!);
        if (this.#idle.has(`${name}:${FunctionVersion}`)) alias.deactivate();
        return { Ref: alias.arn };
      }
      case 'AWS::SecretsManager::Secret':
        if (!before) return { Ref: secrets.createSecret(properties).ARN };
        if (before.properties.SecretString !== properties.SecretString)
          secrets.putSecretValue({ SecretId: before.attributes.Ref, SecretString: properties.SecretString });
        return before.attributes;
      case 'AWS::SecretsManager::RotationSchedule': {
        const { RotateImmediatelyOnUpdate: RotateImmediately, ...request } = properties;
        const mayInvoke = this.ofType('AWS::Lambda::Permission').some(
          ({ properties: { Principal, FunctionName, SourceAccount } }) =>
            Principal === 'secretsmanager.amazonaws.com' &&
            FunctionName === request.RotationLambdaARN &&
            SourceAccount === ACCOUNT,
        );
        if (!mayInvoke) throw new Error('Secrets Manager cannot invoke the specified Lambda function.');
        secrets.perform('RotateSecret', { ...request, RotateImmediately });
        // Another SecretId replaces the resource, and the old one is then deleted.
        if (before && before.properties.SecretId !== request.SecretId)
          secrets.cancelRotateSecret({ SecretId: before.properties.SecretId });
        return undefined;
      }
      case 'AWS::S3::Bucket': {
        if (before) return before.attributes;
        const name = properties.BucketName ?? `stack-${randomUUID()}`;
        const [{ ServerSideEncryptionByDefault }] =
          properties.BucketEncryption.ServerSideEncryptionConfiguration;
        this.#bucketKeys.set(name, ServerSideEncryptionByDefault.KMSMasterKeyID);
        this.buckets.set(name, this.#aws.s3.createBucket(name));
        return { Ref: name, Arn: `arn:aws:s3:::${name}` };
      }
      case 'AWS::SSM::Parameter':
        this.#aws.parameters.putParameter({ ...properties, Overwrite: before !== undefined });
        return undefined;
      case 'Custom::Trigger':
      case 'Custom::StewardExistingSecret':
        return { Ref: await this.#askProvider(id, properties, before ? 'Update' : 'Create') };
      default:
        return undefined;
    }
  }

  async #askProvider(id: string, properties, RequestType: string): Promise<string> {
    const provider = [...this.functions.values()].find(({ arn }) => arn === properties.ServiceToken)!;
    // CloudFormation hands every property over as text.
    const entries = Object.entries(properties).map(([key, value]) => [key, String(value)]);
    const answer = String(
      await provider.invoke({
        RequestType,
        RequestId: randomUUID(),
        // With the longest name that a stack may have.
        StackId: `arn:aws:cloudformation:${REGION}:${ACCOUNT}:stack/${'s'.repeat(128)}/${randomUUID()}`,
        LogicalResourceId: id,
        ResponseURL: 'https://127.0.0.1:1/',
        ResourceProperties: Object.fromEntries(entries),
      }),
    );
    if (Buffer.byteLength(answer) > MAX_ANSWER_BYTES) throw new Error('Response object is too long.');
    const { Status, Reason, PhysicalResourceId } = JSON.parse(answer);
    if (Status !== 'SUCCESS') throw new Error(Reason);
    return PhysicalResourceId;
  }

  #start(name: string, source: { properties: any; directory: string }): LambdaFunction {
    const { Code, Handler, Environment, Role, Timeout } = source.properties;
    const asset = join(source.directory, `asset.${Code.S3Key.replace('.zip', '')}`);
    const isProvider = Handler === '__entrypoint__.handler';
    const clock = ON_SHARED_CLOCK.test(name) ? this.#options.clock : undefined;
    const started = this.#aws.deploy({
      name,
      node: this.#node,
      directory: isProvider ? import.meta.dirname : asset,
      handler: isProvider ? 'trigger-provider.handler' : Handler,
      timeoutSeconds: Timeout,
      environment: {
        ...Environment?.Variables,
        ...(isProvider && { NODE_PATH: packagePath('node_modules'), PROVIDER_ASSET: asset }),
        ...clock?.environment,
        AWS_LAMBDA_FUNCTION_NAME: name.split(':')[0],
        AWS_ACCESS_KEY_ID: Role,
      },
    });
    clock?.functions.push(started);
    this.#sources.set(name, source);
    this.functions.set(name, started);
    this.everyFunction.push(started);
    return started;
  }

  #removeAllBut(kept: Template | undefined, retaining: string[]): void {
    const { secrets } = this.#aws;
    for (const [id, { Type, DeletionPolicy = 'Delete', attributes, properties }] of [
      ...this.deployed,
    ].toReversed()) {
      if (kept?.resources[id]) continue;
      this.deployed.delete(id);
      if (Type === 'AWS::SecretsManager::RotationSchedule')
        secrets.cancelRotateSecret({ SecretId: properties.SecretId });
      if (Type === 'AWS::SecretsManager::Secret' && !retaining.includes(DeletionPolicy))
        secrets.deleteSecret({ SecretId: attributes.Ref, ForceDeleteWithoutRecovery: true });
    }
  }

  #now(): number {
    return this.#options.clock?.now() ?? Date.now();
  }

  #hasSpread(role: string, grant: Grant): boolean {
    const grantedAt = this.#grantedAt.get(JSON.stringify([role, grant])) ?? -Infinity;
    return this.#now() - grantedAt >= (this.#options.policyDelay ?? 0);
  }

  /** What IAM is asked for a call: the call itself, and what Secrets Manager does in the caller's name. */
  requestsFor({ action, resource, input, region = REGION }: Omit<AwsCall, 'caller'>): Request[] {
    const secret = action.startsWith('secretsmanager:') ? this.#describe(resource) : undefined;
    const tags = (secret?.Tags ?? []).map(({ Key, Value }) => [`aws:ResourceTag/${Key}`, Value]);
    const context = {
      ...Object.fromEntries(tags),
      'secretsmanager:VersionStage': input.VersionStage,
      'events:source': (input.Entries as any)?.[0].Source,
    };
    const via = { 'kms:ViaService': `secretsmanager.${region}.amazonaws.com` };
    const keyActions = (secret?.KmsKeyId && KEY_ACTIONS[action]) || [];
    return [
      { action, resource, context },
      ...keyActions.map((one) => ({ action: one, resource: secret!.KmsKeyId!, context: via })),
      ...(action.startsWith('ssm:') ? this.#keyRequestsOfSsm(action, input) : []),
      ...(action === 's3:PutObject' ? this.#keyRequestsOfS3(input) : []),
      ...(action === 'secretsmanager:RotateSecret' && secret?.RotationLambdaARN
        ? [{ action: 'lambda:InvokeFunction', resource: secret.RotationLambdaARN, context: {} }]
        : []),
    ];
  }

  /** A standard parameter is encrypted with the key itself, and an advanced one with a data key. */
  #keyRequestsOfSsm(action: string, input: any): Request[] {
    const context = { 'kms:ViaService': `ssm.${REGION}.amazonaws.com` };
    if (action === 'ssm:PutParameter') {
      const keyAction = input.Tier === 'Advanced' ? 'kms:GenerateDataKey' : 'kms:Encrypt';
      return [{ action: keyAction, resource: input.KeyId, context }];
    }
    if (!input.WithDecryption) return [];
    const resource = this.#aws.parameters.getParameter(input).Parameter.KeyId!;
    return [{ action: 'kms:Decrypt', resource, context }];
  }

  /** An object gets a data key, which each later call of a multipart upload decrypts. */
  #keyRequestsOfS3({ Bucket, uploadId }: AwsCall['input']): Request[] {
    const resource = this.#bucketKeys.get(Bucket);
    const context = { 'kms:ViaService': `s3.${REGION}.amazonaws.com` };
    return resource ? [{ action: uploadId ? 'kms:Decrypt' : 'kms:GenerateDataKey', resource, context }] : [];
  }

  #describe(SecretId: string) {
    try {
      return this.#aws.secretsIn(regionOf(SecretId)).describeSecret({ SecretId });
    } catch {
      return undefined;
    }
  }

  #authorise(call: AwsCall): void {
    const { caller: role } = call;
    // A person at the CLI.
    if (role === this.#aws.env.AWS_ACCESS_KEY_ID) return;
    // It takes no permission.
    if (call.action === 'sts:GetCallerIdentity') return;
    for (const request of this.requestsFor(call)) {
      if (!this.#allows(role, request))
        throw new AwsFault('AccessDeniedException', `${role} may not ${request.action} ${request.resource}`);
    }
    if (call.action === 'secretsmanager:PutSecretValue') this.#replicate(role, call.resource);
  }

  #allows(role: string, request: Request): boolean {
    const allowed = this.grantsOf(role).some(
      (grant) => permits(grant, request) && this.#hasSpread(role, grant),
    );
    this.requests.push({ ...request, role, allowed });
    return allowed;
  }

  /** A write reaches a replica only if the writer may use that replica's key, and succeeds either way. */
  #replicate(role: string, arn: string): void {
    for (const { Region, KmsKeyId } of this.#describe(arn)?.ReplicationStatus ?? []) {
      if (!KmsKeyId) continue;
      const context = { 'kms:ViaService': `secretsmanager.${Region}.amazonaws.com` };
      const mayUseKey = ['kms:GenerateDataKey', 'kms:Encrypt'].every((action) =>
        this.#allows(role, { action, resource: KmsKeyId, context }),
      );
      this.#aws.secrets
        .replicasOf(arn)
        .setReplica({ Region, KmsKeyId, Status: mayUseKey ? 'InSync' : 'Failed' });
    }
  }
}
