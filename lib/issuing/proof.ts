// What a proof is bound to, and what is checked of it before STS is asked (P1).

import type { LoginRequest, Proof } from '../../events/login.ts';
import { BINDING_HEADER } from '../clients/aws/sts.ts';
import { MINUTE } from '../core/clock.ts';
import { digest } from '../core/digest.ts';
import { StewardError } from '../core/errors.ts';

/** STS itself takes a signature that is a quarter of an hour old. */
const FRESH_FOR = MINUTE;

/** Whole and in the SDKs' own spelling, so that STS cannot read another list of headers out of it than Steward does. */
const AUTHORIZATION =
  /^AWS4-HMAC-SHA256 Credential=[\w-]+\/\d{8}\/([a-z\d-]+)\/sts\/aws4_request, SignedHeaders=([a-z\d;-]+), Signature=[\da-f]{64}$/;
const DATE = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/;

/** The caller is told no, and nothing has failed. */
export class Refusal extends StewardError {}

/** The value of the binding header. The function works it out from its own manifest's name, and never reads it. */
export function bindingOf(manifest: string, request: LoginRequest): string {
  const { account, cluster, access, ttlSeconds, reason, requestId, isRepeat } = request;
  const bound = [manifest, account, cluster, access, ttlSeconds, reason, requestId, isRepeat];
  return `steward-login/1 ${digest(bound, 64)}`;
}

export const badProof = (fault: string, remedy = 'Use `steward login`.'): Refusal =>
  new Refusal('bad-proof', `The proof of identity ${fault}`, { remedy });

/** Throws for what STS would let pass. */
export function checkProof({ authorization, date }: Proof, here: { region: string; now: number }): void {
  const [isSigned, region, signedHeaders = ''] = AUTHORIZATION.exec(authorization) ?? [];
  if (!isSigned || !DATE.test(date)) throw badProof('is no signed GetCallerIdentity');
  if (region !== here.region) throw badProof(`was signed for another endpoint than that of ${here.region}`);
  // Otherwise a proof that was made for Vault, Consul or EKS would do.
  if (!signedHeaders.split(';').includes(BINDING_HEADER)) throw badProof(`does not sign ${BINDING_HEADER}`);
  const age = here.now - Date.parse(date.replace(DATE, '$1-$2-$3T$4:$5:$6Z'));
  const isFresh = Math.abs(age) <= FRESH_FOR;
  if (!isFresh) {
    const time = new Date(here.now).toISOString();
    throw new Refusal('stale-proof', `The proof of identity was not signed within a minute of ${time}`, {
      remedy: "Set your machine's clock, and run the command again.",
    });
  }
}
