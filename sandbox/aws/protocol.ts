import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '../../lib/core/errors.ts';
import { AwsFault, validate } from './fault.ts';
import type { SignedRequest } from './sts.ts';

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
  /** The one that it was signed for. */
  readonly region?: string | undefined;
  /** As IAM names it, such as `secretsmanager:GetSecretValue`. */
  readonly action: string;
  readonly input: Readonly<Record<string, unknown>>;
  /** For STS, the one service that checks a signature. */
  readonly signed?: SignedRequest;
}

export const jsonReply = (status: number, body: unknown, headers = {}): Response =>
  new Response(JSON.stringify(body, datesAsEpochSeconds), {
    status,
    headers: { 'content-type': 'application/x-amz-json-1.1', ...headers },
  });

/** Speaks AWS's JSON protocols on behalf of `serve`, which gives a body or a whole `Response`. Signatures are not checked. */
export async function respond(
  request: IncomingMessage,
  response: ServerResponse,
  serve: (request: AwsRequest) => Promise<unknown>,
): Promise<void> {
  const result = await readRequest(request).then(serve).catch(faultReply);
  const reply = result instanceof Response ? result : jsonReply(200, result);
  response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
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
  const region = /Credential=[^/]+\/\d+\/([^/]+)/.exec(headers.authorization ?? '')?.[1];
  return { caller, region, action: `${service}:${operation}`, input: validate(Input, body) };
}

function faultReply(error: unknown): Response {
  const { name, message, status } = asFault(error);
  return jsonReply(status, { __type: name, message }, { 'x-amzn-errortype': name });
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
