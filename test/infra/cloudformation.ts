import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { packagePath } from '../../lib/core/package-root.ts';
import { AwsFault, type Aws, type AwsCall, type LambdaFunction } from '../../sandbox/aws/stand-in.ts';
import { grantsIn, permits, type Grant, type Request } from './iam.ts';
import { ACCOUNT, dependenciesOf, evaluate, REGION, type Synthesized } from './synthesize.ts';

const KEY_ACTIONS = {
  'secretsmanager:GetSecretValue': ['kms:Decrypt'],
  'secretsmanager:PutSecretValue': ['kms:GenerateDataKey', 'kms:Decrypt'],
};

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
  readonly #aws: Aws;
  readonly #node: string;
  readonly #parameters: Record<string, string>;
  #directory = '';
  #versions = 0;

  constructor(aws: Aws, node: string, parameters = {}) {
    this.#aws = aws;
    this.#node = node;
    this.#parameters = parameters;
    aws.intercept = (call) => this.#authorise(call);
  }

  ofType(type: string) {
    return [...this.deployed].filter(([, { Type }]) => Type === type).map(([id, one]) => ({ id, ...one }));
  }

  grantsOf(role: string): Grant[] {
    const inline = this.deployed.get(role)?.properties.Policies ?? [];
    const attached = this.ofType('AWS::IAM::Policy')
      .map(({ properties }) => properties)
      .filter(({ Roles }) => Roles.includes(role));
    return [...inline, ...attached].flatMap(({ PolicyDocument }) => grantsIn(PolicyDocument));
  }

  /** Creates or updates the stack. A failure rolls it back, and is then thrown. */
  async deploy(next: Synthesized, previous?: Synthesized): Promise<void> {
    const existed = new Set(this.deployed.keys());
    try {
      await this.#converge(next);
      this.#removeAllBut(next, ['Retain', 'RetainExceptOnCreate']);
    } catch (error) {
      if (existed.size > 0) await this.#converge(previous!);
      this.#removeAllBut(previous, ['Retain']);
      throw error;
    }
  }

  async #converge({ resources, directory }: Synthesized): Promise<void> {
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
      return this.#parameters[of] ?? known?.[attribute] ?? `arn:aws:stub:${REGION}:${ACCOUNT}:${of}`;
    });
    const before = this.deployed.get(id);
    if (isDeepStrictEqual(before?.properties, properties)) return;
    const attributes = (await this.#apply(id, Type, properties, before)) ?? {};
    this.deployed.set(id, { Type, DeletionPolicy, properties, attributes });
  }

  async #apply(id: string, type: string, properties, before?: Deployed) {
    const { secrets } = this.#aws;
    switch (type) {
      case 'AWS::IAM::Role':
        return { Ref: id, Arn: id };
      case 'AWS::Lambda::Function': {
        const name = properties.FunctionName ?? id;
        return { Ref: name, Arn: this.#start(name, properties).arn };
      }
      case 'AWS::Lambda::Version': {
        const { FunctionName: name } = properties;
        const latest = this.ofType('AWS::Lambda::Function').find(({ attributes }) => attributes.Ref === name);
        return { Ref: this.#start(`${name}:${++this.#versions}`, latest!.properties).arn };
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
        return undefined;
      }
      case 'Custom::Trigger': {
        const provider = [...this.functions.values()].find(({ arn }) => arn === properties.ServiceToken)!;
        // CloudFormation hands every property over as text.
        const entries = Object.entries(properties).map(([key, value]) => [key, String(value)]);
        await provider.invoke({
          RequestType: before ? 'Update' : 'Create',
          ResourceProperties: Object.fromEntries(entries),
        });
        return undefined;
      }
      default:
        return undefined;
    }
  }

  #start(name: string, { Code, Handler, Environment, Role, Timeout }): LambdaFunction {
    // The CDK's own function runs too, without the wrapper that answers CloudFormation over HTTPS.
    const isProvider = Handler === '__entrypoint__.handler';
    const started = this.#aws.deploy({
      name,
      node: this.#node,
      directory: join(this.#directory, `asset.${Code.S3Key.replace('.zip', '')}`),
      handler: isProvider ? 'index.handler' : Handler,
      timeoutSeconds: Timeout,
      environment: {
        ...Environment?.Variables,
        ...(isProvider && { NODE_PATH: packagePath('node_modules') }),
        AWS_LAMBDA_FUNCTION_NAME: name.split(':')[0],
        AWS_ACCESS_KEY_ID: Role,
      },
    });
    this.functions.set(name, started);
    this.everyFunction.push(started);
    return started;
  }

  #removeAllBut(kept: Synthesized | undefined, retaining: string[]): void {
    for (const [id, { Type, DeletionPolicy = 'Delete', attributes }] of this.deployed) {
      if (kept?.resources[id]) continue;
      this.deployed.delete(id);
      if (Type === 'AWS::SecretsManager::Secret' && !retaining.includes(DeletionPolicy))
        this.#aws.secrets.deleteSecret({ SecretId: attributes.Ref, ForceDeleteWithoutRecovery: true });
    }
  }

  /** What IAM is asked for a call: the call itself, and what Secrets Manager does in the caller's name. */
  requestsFor({ action, resource, input }: Omit<AwsCall, 'caller'>): Request[] {
    const secret = action.startsWith('secretsmanager:') ? this.#describe(resource) : undefined;
    const tags = (secret?.Tags ?? []).map(({ Key, Value }) => [`aws:ResourceTag/${Key}`, Value]);
    const context = {
      ...Object.fromEntries(tags),
      'secretsmanager:VersionStage': input.VersionStage,
      'events:source': (input.Entries as any)?.[0].Source,
    };
    const via = { 'kms:ViaService': `secretsmanager.${REGION}.amazonaws.com` };
    const keyActions = (secret?.KmsKeyId && KEY_ACTIONS[action]) || [];
    return [
      { action, resource, context },
      ...keyActions.map((one) => ({ action: one, resource: secret!.KmsKeyId!, context: via })),
      ...(action === 'secretsmanager:RotateSecret' && secret?.RotationLambdaARN
        ? [{ action: 'lambda:InvokeFunction', resource: secret.RotationLambdaARN, context: {} }]
        : []),
    ];
  }

  #describe(SecretId: string) {
    try {
      return this.#aws.secrets.describeSecret({ SecretId });
    } catch {
      return undefined;
    }
  }

  #authorise(call: AwsCall): void {
    const { caller: role } = call;
    // A person at the CLI.
    if (role === this.#aws.env.AWS_ACCESS_KEY_ID) return;
    for (const request of this.requestsFor(call)) {
      const allowed = this.grantsOf(role).some((grant) => permits(grant, request));
      this.requests.push({ ...request, role, allowed });
      if (!allowed)
        throw new AwsFault('AccessDeniedException', `${role} may not ${request.action} ${request.resource}`);
    }
  }
}
