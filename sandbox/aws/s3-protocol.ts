import type { IncomingMessage, ServerResponse } from 'node:http';
import { AwsFault } from './fault.ts';
import { asFault, callerOf, type AwsRequest } from './protocol.ts';
import { escaped } from './query-protocol.ts';

/** Each operation's method, the query parameter that tells it apart, its name, and the action that IAM checks. */
const OPERATIONS = [
  ['GET', 'publicAccessBlock', 'GetPublicAccessBlock', 'GetBucketPublicAccessBlock'],
  ['GET', 'versions', 'ListObjectVersions', 'ListBucketVersions'],
  ['GET', 'uploads', 'ListMultipartUploads', 'ListBucketMultipartUploads'],
  ['GET', '', 'GetObject', 'GetObject'],
  ['POST', 'uploads', 'CreateMultipartUpload', 'PutObject'],
  ['POST', 'uploadId', 'CompleteMultipartUpload', 'PutObject'],
  ['PUT', 'uploadId', 'UploadPart', 'PutObject'],
  ['PUT', '', 'PutObject', 'PutObject'],
  ['DELETE', 'uploadId', 'AbortMultipartUpload', 'AbortMultipartUpload'],
  ['DELETE', 'versionId', 'DeleteObject', 'DeleteObjectVersion'],
  ['DELETE', '', 'DeleteObject', 'DeleteObject'],
] as const;

export const isS3 = ({ headers }: IncomingMessage): boolean =>
  headers.authorization?.includes('/s3/aws4_request') ?? false;

/** S3 gives a list no element of its own, and repeats its name for each item. */
function xmlOf(value: unknown): string {
  if (typeof value !== 'object' || value === null) return escaped(String(value));
  return Object.entries(value)
    .flatMap(([name, inner]) => [inner ?? []].flat().map((item) => `<${name}>${xmlOf(item)}</${name}>`))
    .join('');
}

async function readRequest(request: IncomingMessage): Promise<AwsRequest> {
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'http://s3');
  const [, Bucket, ...key] = decodeURIComponent(pathname).split('/');
  const [, , Operation, action] =
    OPERATIONS.find(([method, mark]) => method === request.method && (!mark || query.has(mark))) ?? [];
  if (!Operation) throw new AwsFault('NotImplemented', `The sandbox does not serve ${request.url}.`, 501);
  const input = {
    ...Object.fromEntries(query),
    Operation,
    Bucket,
    Key: key.join('/'),
    ExpectedBucketOwner: request.headers['x-amz-expected-bucket-owner'],
    Body: Buffer.concat(await request.toArray()),
  };
  return { caller: callerOf(request), action: `s3:${action}`, input };
}

/** Speaks S3's protocol with the bucket in the path, which is how the SDK calls an IP address. Checksums are not checked. */
export async function respondToS3(
  request: IncomingMessage,
  response: ServerResponse,
  serve: (request: AwsRequest) => Promise<unknown>,
): Promise<void> {
  try {
    const result = await serve(await readRequest(request));
    const isObject = result instanceof Object && 'Body' in result;
    response.setHeader('etag', '"sandbox"').end(isObject ? result.Body : xmlOf(result));
  } catch (error) {
    const { name, message, status } = asFault(error);
    response.writeHead(status).end(xmlOf({ Error: { Code: name, Message: message } }));
  }
}
