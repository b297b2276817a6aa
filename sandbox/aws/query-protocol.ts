import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { asFault, callerOf, type AwsRequest } from './protocol.ts';

const STS_VERSION = '2011-06-15';

export const escaped = (raw: string): string => raw.replaceAll(/[<>&]/g, (one) => `&#${one.charCodeAt(0)};`);

function xmlOf(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((member) => xmlOf({ member })).join('');
  if (typeof value !== 'object' || value === null) return escaped(String(value));
  return Object.entries(value)
    .map(([name, inner]) => (inner === undefined ? '' : `<${name}>${xmlOf(inner)}</${name}>`))
    .join('');
}

/** The `aws` command adds a charset, and the SDK does not. */
export const isForm = ({ headers }: IncomingMessage): boolean =>
  headers['content-type']?.split(';')[0] === 'application/x-www-form-urlencoded';

/** Speaks the protocol of Auto Scaling and STS: a form in, and XML out. The input's keys stay flat, as in `InstanceIds.member.1`. */
export async function respondToForm(
  request: IncomingMessage,
  response: ServerResponse,
  serve: (request: AwsRequest) => Promise<unknown>,
): Promise<void> {
  const send = (status: number, body: object): void =>
    void response.writeHead(status, { 'content-type': 'text/xml' }).end(xmlOf(body));
  try {
    const signed = { headers: request.headers, body: await text(request) };
    const { Action, ...input } = Object.fromEntries(new URLSearchParams(signed.body));
    const service = input.Version === STS_VERSION ? 'sts' : 'autoscaling';
    const result = await serve({
      caller: callerOf(request),
      action: `${service}:${Action}`,
      input,
      ...(service === 'sts' && { signed }),
    });
    send(200, { [`${Action}Response`]: { [`${Action}Result`]: result } });
  } catch (error) {
    const { name, message, status } = asFault(error);
    send(status, { ErrorResponse: { Error: { Code: name, Message: message } } });
  }
}
