// Written from AWS's description of Signature Version 4, and not with the SDK's signer, so that the two check each other.

import { createHash, createHmac, randomBytes } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { MINUTE } from '../../lib/core/clock.ts';
import type { Environment } from '../processes/environment.ts';
import { AwsFault } from './fault.ts';

const MAX_SKEW = 15 * MINUTE;
const AUTHORIZATION =
  /^AWS4-HMAC-SHA256 Credential=([^/]+)\/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$/;

export interface SignedRequest {
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

interface Key {
  readonly arn: string;
  readonly secret: string;
  readonly token?: string | undefined;
}

const sha256 = (text: string): string => createHash('sha256').update(text).digest('hex');
const hmac = (key: Buffer, text: string): Buffer => createHmac('sha256', key).update(text).digest();

function canonicalOf({ headers, body }: SignedRequest, signedHeaders: string): string {
  const lines = signedHeaders
    .split(';')
    .map((name) => `${name}:${String(headers[name]).trim().replaceAll(/ +/g, ' ')}\n`);
  return ['POST', '/', '', lines.join(''), signedHeaders, sha256(body)].join('\n');
}

/** One region's STS. Like AWS's, it takes a replay, and any header that the signature does not cover. */
export class Sts {
  readonly #keys = new Map<string, Key>();
  readonly #region: string;
  readonly #now: () => Date;

  constructor(region: string, now: () => Date) {
    this.#region = region;
    this.#now = now;
  }

  /** From now on, whoever signs with these variables' credentials is `arn`. */
  register(
    arn: string,
    { AWS_ACCESS_KEY_ID = '', AWS_SECRET_ACCESS_KEY = '', AWS_SESSION_TOKEN }: Environment,
  ): void {
    this.#keys.set(AWS_ACCESS_KEY_ID, { arn, secret: AWS_SECRET_ACCESS_KEY, token: AWS_SESSION_TOKEN });
  }

  /** The variables of new temporary credentials. */
  credentialsFor(arn: string, keyId = `ASIA${randomBytes(8).toString('hex').toUpperCase()}`): Environment {
    const variables = {
      AWS_ACCESS_KEY_ID: keyId,
      AWS_SECRET_ACCESS_KEY: randomBytes(30).toString('base64'),
      AWS_SESSION_TOKEN: randomBytes(90).toString('base64'),
    };
    this.register(arn, variables);
    return variables;
  }

  getCallerIdentity(request: SignedRequest): { Arn: string; Account: string | undefined } {
    const { headers } = request;
    const [, keyId = '', scope = '', signedHeaders = '', signature] =
      AUTHORIZATION.exec(headers.authorization ?? '') ?? [];
    if (!signedHeaders.split(';').includes('host'))
      throw new AwsFault('IncompleteSignature', 'The signature must cover the host.');
    const key = this.#keys.get(keyId);
    if (!key || key.token !== headers['x-amz-security-token'])
      throw new AwsFault('InvalidClientTokenId', 'The security token in the request is invalid.', 403);

    const date = String(headers['x-amz-date']);
    const signedAt = Date.parse(date.replace(/^(....)(..)(..T..)(..)/, '$1-$2-$3:$4:'));
    const isInTime = Math.abs(this.#now().getTime() - signedAt) <= MAX_SKEW;
    if (!isInTime) throw new AwsFault('SignatureDoesNotMatch', 'Signature expired.', 403);
    if (scope !== `${date.slice(0, 8)}/${this.#region}/sts/aws4_request`)
      throw new AwsFault('SignatureDoesNotMatch', 'The credential has another scope.', 403);

    const canonical = canonicalOf(request, signedHeaders);
    const signingKey = scope.split('/').reduce<Buffer>(hmac, Buffer.from(`AWS4${key.secret}`));
    const expected = hmac(signingKey, ['AWS4-HMAC-SHA256', date, scope, sha256(canonical)].join('\n'));
    // It quotes the request, as AWS's services may, so that a caller who passes the message on is found out.
    if (expected.toString('hex') !== signature)
      throw new AwsFault(
        'SignatureDoesNotMatch',
        `The signature is not that of ${JSON.stringify(canonical)}`,
        403,
      );
    return { Arn: key.arn, Account: key.arn.split(':')[4] };
  }
}
