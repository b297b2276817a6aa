import { once } from 'node:events';
import { createServer } from 'node:http';
import * as z from 'zod';
import { SECOND } from '../../lib/core/clock.ts';
import { Semaphore } from '../../lib/core/semaphore.ts';
import { awsEnvironment, type Environment } from '../processes/environment.ts';
import { listenOnLoopback } from '../processes/ports.ts';
import { AutoScalingGroups } from './auto-scaling.ts';
import { DEFAULT_CONDITIONS, type Conditions } from './conditions.ts';
import { type BusEvent, putEvents, type RecordedEvent } from './event-bus.ts';
import { AwsFault } from './fault.ts';
import { type FunctionOptions, LambdaFunction } from './lambda-function.ts';
import { ParameterStore } from './parameter-store.ts';
import { type AwsRequest, jsonReply, respond } from './protocol.ts';
import { isForm, respondToForm } from './query-protocol.ts';
import { Queue, type QueueOptions } from './queue.ts';
import { isS3, respondToS3 } from './s3-protocol.ts';
import { S3 } from './s3.ts';
import { SecretsManager } from './secrets-manager.ts';
import { Sts } from './sts.ts';

export { AwsFault };
export type { FunctionOptions, LambdaFunction, RecordedEvent };

export interface AwsOptions {
  /** @default '123456789012' */
  readonly account?: string;
  /** What dates a secret's changes, in place of the account's clock. */
  readonly now?: () => Date | number;
  /** @default - an account that answers at once */
  readonly conditions?: Partial<Conditions>;
}

export interface AwsCall extends AwsRequest {
  /** The ARN that IAM would check. */
  readonly resource: string;
}

export interface Aws {
  readonly endpoint: string;
  readonly env: Environment;
  /** Direct access, which is neither recorded nor intercepted. */
  readonly secrets: SecretsManager;
  /** Each region has secrets of its own. `secrets` are those of us-east-1. */
  readonly secretsIn: (region?: string) => SecretsManager;
  readonly parameters: ParameterStore;
  readonly autoScaling: AutoScalingGroups;
  readonly s3: S3;
  readonly sts: Sts;
  readonly events: RecordedEvent[];
  /** Gets each event that a caller puts. */
  onEvent?: (event: BusEvent) => void;
  readonly calls: AwsCall[];
  /** Runs before each call, and is awaited. It may throw an `AwsFault`, or return an object as the reply. */
  intercept: ((call: AwsCall) => unknown) | undefined;
  /** Creates a function, or replaces the one of that name. */
  readonly deploy: (options: FunctionOptions) => LambdaFunction;
  /** Creates a queue that feeds a function. `name` may be an ARN. */
  readonly addQueue: (name: string, consumer: LambdaFunction, options: QueueOptions) => Queue;
  readonly stop: () => Promise<void>;
}

const ACCOUNT = '123456789012';
/** The role of whoever uses the stand-in's own variables. */
export const SANDBOX_ROLE = `arn:aws:iam::${ACCOUNT}:role/sandbox`;
const REGION = 'us-east-1';
const NamedBus = z.object({ Entries: z.tuple([z.object({ EventBusName: z.string() })], z.unknown()) });

/** A stand-in for the parts of AWS that Steward calls. */
export async function startAws(options: AwsOptions = {}): Promise<Aws> {
  const conditions = { ...DEFAULT_CONDITIONS, ...options.conditions };
  const { account = ACCOUNT, now = () => conditions.clock.now() } = options;
  const arn = (service: string, type: string, name: string): string =>
    name.startsWith('arn:') ? name : `arn:aws:${service}:${REGION}:${account}:${type}${name}`;

  const today = (): Date => new Date(now());
  const concurrency = new Semaphore(conditions.lambdaConcurrency);
  const functions: LambdaFunction[] = [];
  const functionArn = (name: string): string =>
    /^\d{12}:function:/.test(name) ? `arn:aws:lambda:${REGION}:${name}` : arn('lambda', 'function:', name);
  const findFunction = (id: string): LambdaFunction | undefined =>
    functions.findLast((one) => one.arn === id);
  const regions = new Map<string, SecretsManager>();
  function secretsIn(region = REGION): SecretsManager {
    const arnPrefix = `arn:aws:secretsmanager:${region}:${account}:secret:`;
    const service =
      regions.get(region) ?? new SecretsManager({ arnPrefix, now: today, findFunction, conditions });
    regions.set(region, service);
    return service;
  }
  const secrets = secretsIn();
  const queues: Queue[] = [];

  function queueAt(url: unknown): Queue {
    const queue = queues.findLast((one) => one.arn.split(':').at(-1) === String(url).split('/').at(-1));
    if (queue) return queue;
    throw new AwsFault('QueueDoesNotExist', `There is no queue at ${String(url)}.`);
  }

  function resourceOf({ action, input, region }: AwsRequest): string {
    if (action.startsWith('lambda:')) return functionArn(String(input.FunctionName));
    if (action.startsWith('sts:')) return '*';
    if (action.startsWith('s3:'))
      return `arn:aws:s3:::${[input.Bucket, input.Key].filter(Boolean).join('/')}`;
    if (action.startsWith('ssm:'))
      return arn('ssm', 'parameter/', String(input.Name ?? input.Path).replace(/^\/|:.*/g, ''));
    if (action === 'secretsmanager:ListSecrets' || action.startsWith('autoscaling:Describe')) return '*';
    if (action.startsWith('autoscaling:'))
      return arn(
        'autoscaling',
        'autoScalingGroup:id:autoScalingGroupName/',
        String(input.AutoScalingGroupName),
      );
    if (action.startsWith('sqs:')) return queueAt(input.QueueUrl).arn;
    if (action.startsWith('secretsmanager:'))
      return secretsIn(region).arnOf(String(input.SecretId ?? input.Name));
    return arn('events', 'event-bus/', NamedBus.safeParse(input).data?.Entries[0].EventBusName ?? 'default');
  }

  async function invoke({ resource, input }: AwsCall): Promise<Response> {
    const invoked = findFunction(resource);
    if (!invoked) throw new AwsFault('ResourceNotFoundException', `Function not found: ${resource}`, 404);
    if (input.InvocationType !== 'Event') invoked.admit();
    const running = invoked.run(input.Payload);
    if (input.InvocationType === 'Event') return jsonReply(202, undefined);
    const { result, error } = await running;
    return jsonReply(200, error ?? result, error && { 'x-amz-function-error': 'Unhandled' });
  }

  function record(event: RecordedEvent): void {
    aws.events.push(event);
    const { Source: source, DetailType, Detail: detail, Time } = event;
    const time = Time === undefined ? today() : new Date(Time * SECOND);
    aws.onEvent?.({ source, 'detail-type': DetailType, time: time.toISOString(), detail });
  }

  async function serve(request: AwsRequest): Promise<unknown> {
    const call = { ...request, resource: resourceOf(request) };
    aws.calls.push(call);
    const reply = await aws.intercept?.(call);
    if (reply && typeof reply === 'object') return reply;
    const { action, input } = call;
    const [service, operation = ''] = action.split(':');
    if (action === 'lambda:InvokeFunction') return invoke(call);
    if (action === 'events:PutEvents') return putEvents(input, record);
    if (action === 'sqs:ChangeMessageVisibility')
      return queueAt(input.QueueUrl).changeMessageVisibility(input);
    if (action === 'sts:GetCallerIdentity' && call.signed) return aws.sts.getCallerIdentity(call.signed);
    if (service === 's3') return aws.s3.perform(String(input.Operation), input);
    if (service === 'ssm') return aws.parameters.perform(operation, input);
    if (service === 'autoscaling') return aws.autoScaling.perform(operation, input);
    return secretsIn(call.region).perform(operation, input);
  }

  // Idle connections stay open: closing one just as a warm function reuses it would be a fault nobody asked for.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    response.setHeader('date', new Date(conditions.clock.now()).toUTCString());
    if (isS3(request)) void respondToS3(request, response, serve);
    else void (isForm(request) ? respondToForm : respond)(request, response, serve);
  });
  const endpoint = await listenOnLoopback(server);
  const aws: Aws = {
    endpoint,
    env: awsEnvironment(endpoint, REGION),
    secrets,
    secretsIn,
    parameters: new ParameterStore(),
    autoScaling: new AutoScalingGroups(),
    s3: new S3(account),
    sts: new Sts(REGION, today),
    events: [],
    calls: [],
    intercept: undefined,
    deploy(settings) {
      const deployed = new LambdaFunction(functionArn(settings.name), settings, {
        env: aws.env,
        concurrency,
        now: today,
      });
      functions.push(deployed);
      return deployed;
    },
    addQueue(name, consumer, settings) {
      const queue = new Queue(arn('sqs', '', name), consumer, settings);
      queues.push(queue);
      return queue;
    },
    async stop() {
      await Promise.all([...queues, ...functions].map((running) => running.stop()));
      await Promise.all([...regions.values()].map((service) => service.stop()));
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
  aws.sts.register(`arn:aws:sts::${account}:assumed-role/sandbox/you`, aws.env);
  return aws;
}
