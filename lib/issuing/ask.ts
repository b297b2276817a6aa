// The caller's side of `issue-token`.

import { randomBytes } from 'node:crypto';
import { loginReply, type IssuedLogin, type LoginRequest } from '../../events/login.ts';
import { invokeFunction } from '../clients/aws/lambda.ts';
import { signIdentity } from '../clients/aws/sts.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode, StewardError } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import type { Reader } from '../run/run.ts';
import { bindingOf } from './proof.ts';

const PATIENCE = 20 * SECOND;

export type Wish = Omit<LoginRequest, 'requestId' | 'isRepeat'>;

export async function askForToken(reader: Reader, lambdaName: string, wish: Wish): Promise<IssuedLogin> {
  const requestId = randomBytes(4).toString('hex');
  const target = wish.account ? `${wish.account}:function:${lambdaName}` : lambdaName;
  let isRepeat = false;

  /** Each has a proof of its own, since the signature covers whether it is a repeat. */
  async function attempt(): Promise<unknown> {
    const request = { ...wish, requestId, isRepeat };
    const proof = await signIdentity(reader, bindingOf(reader.manifest.name, request));
    return invokeFunction(reader, target, { request, proof }, () => false).catch((error: unknown) => {
      isRepeat ||= !hasCode(error, 'TooManyRequestsException');
      throw error;
    });
  }

  const reply = loginReply.parse(await retry(reader, PATIENCE, attempt));
  if ('issued' in reply) return reply.issued;
  throw new StewardError(reply.refused.code, reply.refused.message);
}
