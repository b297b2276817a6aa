import {
  loginEvent,
  type IssuedLogin,
  type LoginConnection,
  type LoginReply,
  type LoginRequest,
  type Proof,
} from '../../events/login.ts';
import { parseEvent } from '../../events/parse.ts';
import { accountRegionOf } from '../clients/aws/secret-arn.ts';
import { askWhoSigned } from '../clients/aws/sts.ts';
import { codeOf, hasCode, messageOf } from '../core/errors.ts';
import { certificatesIn } from '../core/pem-folder.ts';
import { writeIssuedMarker } from '../logins/issued-marker.ts';
import type { DeclaredAccess } from '../manifest/declared-access.ts';
import type { Run } from '../run/run.ts';
import { issuedTag } from '../tokens/issued.ts';
import { tenancyOf } from '../tokens/issuers.ts';
import { identityOf, sessionIn } from '../values/aws-roles.ts';
import { admit, type Admission } from './admission.ts';
import { givesManagement, mint, revokeUnclaimed } from './minting.ts';
import { badProof, bindingOf, checkProof, Refusal } from './proof.ts';

/** The ARN of whoever signed this request, for this manifest, just now. */
async function authenticate(run: Run, request: LoginRequest, proof: Proof, region: string): Promise<string> {
  checkProof(proof, { region, now: run.clock.now() });
  const answer = await askWhoSigned(run, proof, { region, binding: bindingOf(run.manifest.name, request) });
  if ('arn' in answer) return answer.arn;
  throw badProof(
    `was refused by STS (${answer.refusal})`,
    'It is forged, or was made for another request, or its credentials have expired.',
  );
}

async function connectionTo({ references }: Run, entry: DeclaredAccess): Promise<LoginConnection> {
  const { cluster } = entry;
  const { type, address = '', tls, httpAuth } = cluster;
  const bundle = tls.ca ? (await references.resolve(tls.ca)).value.reveal() : '';
  return {
    type,
    address,
    region: cluster.type === 'nomad' ? cluster.region : undefined,
    ...tenancyOf(entry),
    // A bundle may hold a key too.
    ca: certificatesIn(bundle).join('\n') || undefined,
    serverName: tls.serverName,
    skipVerify: tls.skipVerify,
    needs: [...(tls.cert ? ['cert' as const] : []), ...(httpAuth ? ['httpAuth' as const] : [])],
  };
}

interface Admitted extends Admission {
  readonly request: LoginRequest;
  readonly arn: string;
}

/** Minting comes last, so that nothing can fail between it and the reply. */
async function issue(run: Run, admitted: Admitted, here: string): Promise<IssuedLogin> {
  const { entry, identity, arn, request } = admitted;
  const { cluster, access, reason, requestId } = request;
  const tag = issuedTag(here, entry.cluster);
  const marker = writeIssuedMarker({ manifest: run.manifest.name, tag, access, identity, requestId, reason });
  const [connection, management] = await Promise.all([connectionTo(run, entry), givesManagement(run, entry)]);
  if (request.isRepeat) await revokeUnclaimed(run, entry, marker);

  const { token, secret, expiresAt } = await mint(run, admitted, marker);
  const shown = { identity, accessorId: token.accessor, expirationTime: new Date(expiresAt).toISOString() };
  run.publish({
    type: 'Token Issued',
    detail: { cluster, access, arn, reason, requestId, management, ...shown },
  });
  return { ...shown, secretId: secret.reveal(), connection };
}

/** Answers one caller of the function whose ARN is `ownArn`. Whatever comes of it is an event (P1). */
export async function answerLogin(run: Run, event: unknown, ownArn: string): Promise<LoginReply> {
  const here = accountRegionOf(ownArn);
  const [, region = '', account = ''] = here.split(':');
  let request: LoginRequest | undefined;
  let arn: string | undefined;
  try {
    const parsed = parseEvent(loginEvent, event);
    request = parsed.request;
    arn = await authenticate(run, request, parsed.proof, region);
    const admission = admit(run.manifest, request, arn, account);
    return { issued: await issue(run, { ...admission, request, arn }, here) };
  } catch (cause) {
    const { cluster, access, reason, requestId } = request ?? {};
    const session = arn === undefined ? undefined : sessionIn(arn);
    const error = { code: codeOf(cause), message: messageOf(cause) };
    const detail = {
      cluster,
      access,
      identity: session && identityOf(session),
      arn,
      reason,
      requestId,
      error,
    };
    const isRefusal = cause instanceof Refusal || hasCode(cause, 'invalid-event');
    run.publish({ type: isRefusal ? 'Token Refused' : 'Token Issue Failed', detail });
    if (isRefusal) return { refused: error };
    throw cause;
  }
}
