import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '../../lib/core/errors.ts';
import { AwsFault, validate } from './fault.ts';

const SERVICES: Readonly<Record<string, string>> = {
  secretsmanager: 'secretsmanager',
  AWSEvents: 'events',
  AmazonSQS: 'sqs',
  AmazonSSM: 'ssm',
};
const Input = z.record(z.string(), z.unknown());

export interface AwsRequest {
  /** The access key id. For a deployed function, that is its name. */
  readonly caller: string;
  /** As IAM names it, such as `secretsmanager:GetSecretValue`. */
  readonly action: string;
  readonly input: Readonly<Record<string, unknown>>;
}

/** A reply that needs more than a 200 and a body. */
export class HttpReply {
  readonly status: number;
  readonly body: unknown;
  readonly headers: Readonly<Record<string, string>>;

  constructor(status: number, body: unknown, headers: Record<string, string> = {}) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }
}

/** Speaks AWS's JSON protocols on behalf of `serve`. Signatures are not checked. */
export async function respond(
  request: IncomingMessage,
  response: ServerResponse,
  serve: (request: AwsRequest) => Promise<unknown>,
): Promise<void> {
  const reply = await readRequest(request).then(serve).catch(faultReply);
  const { status, body, headers } = reply instanceof HttpReply ? reply : new HttpReply(200, reply);
  response.writeHead(status, { 'content-type': 'application/x-amz-json-1.1', ...headers });
  response.end(JSON.stringify(body, datesAsEpochSeconds));
}

export const callerOf = ({ headers }: IncomingMessage): string =>
  /Credential=([^/]+)/.exec(headers.authorization ?? '')?.[1] ?? 'anonymous';

async function readRequest(request: IncomingMessage): Promise<AwsRequest> {
  const { headers, url = '' } = request;
  const caller = callerOf(request);
  const body: unknown = JSON.parse((await text(request)) || '{}');

  const invoked = /^\/2015-03-31\/functions\/([^/]+)\/invocations/.exec(url)?.[1];
  if (invoked) {
    const InvocationType = headers['x-amz-invocation-type'] ?? 'RequestResponse';
    const input = { FunctionName: decodeURIComponent(invoked), InvocationType, Payload: body };
    return { caller, action: 'lambda:InvokeFunction', input };
  }
  const [target = '', operation] = String(headers['x-amz-target']).split('.');
  const service = SERVICES[target];
  if (!service)
    throw new AwsFault('UnknownOperationException', `The sandbox does not serve ${target} at ${url}.`);
  return { caller, action: `${service}:${operation}`, input: validate(Input, body) };
}

function faultReply(error: unknown): HttpReply {
  const { type, message, status } = asFault(error);
  return new HttpReply(status, { __type: type, message }, { 'x-amzn-errortype': type });
}

export function asFault(error: unknown): AwsFault {
  if (error instanceof AwsFault) return error;
  if (error instanceof SyntaxError) return new AwsFault('SerializationException', 'The body is not JSON.');
  return new AwsFault('InternalFailure', messageOf(error), 500);
}

function datesAsEpochSeconds(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return original instanceof Date ? original.getTime() / 1000 : value;
}
