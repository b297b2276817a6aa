import { SECOND } from '../../core/clock.ts';
import { isAwsCode, type ErrorCode } from '../../core/error-codes.ts';
import { hasCode, messageOf, StewardError } from '../../core/errors.ts';
import { whileWaiting } from '../../core/log.ts';
import { isTransient, retry, type Timing } from '../../core/retry.ts';

const PATIENCE = 20 * SECOND;
const NETWORK = /^(ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|E\w+UNREACH)/;
const SIGNED_AT_WRONG_TIME = /Signature|RequestExpired|RequestInTheFuture|RequestTimeTooSkewed/;

interface SdkError extends Error {
  readonly code?: string;
  readonly $metadata?: { readonly httpStatusCode?: number; readonly clockSkewCorrected?: boolean };
}

function explain(call: string, error: SdkError): StewardError {
  const {
    name,
    code = '',
    $metadata: { httpStatusCode: status = 0, clockSkewCorrected = false } = {},
  } = error;
  const message = `${call} failed: ${name}: ${messageOf(error).split('\n')[0] || code}`;
  if (name === 'AbortError')
    return new StewardError('deadline', `${call} did not fit before the deadline`, { retry: 'now' });
  if (name === 'TimeoutError' || NETWORK.test(code)) {
    const remedy =
      'Check the network. Inside a VPC, that takes a NAT gateway or an endpoint for the service.';
    return new StewardError('unreachable', message, { remedy, retry: 'now' });
  }
  // On a host whose clock is off, the SDK says that it corrected it with every error.
  const isSkewed = clockSkewCorrected && SIGNED_AT_WRONG_TIME.test(name);
  const transient = status >= 500 || status === 429 || name.startsWith('Throttling') || isSkewed;
  const isAccess = /AccessDenied|Credentials|Token|Region is missing/.test(name + message);
  const remedy = isAccess ? 'Check the AWS credentials, their permissions and the region.' : undefined;
  return new StewardError(isAwsCode(name) ? name : 'rejected', message, {
    remedy,
    retry: transient ? 'now' : 'later',
  });
}

/** Services that answer in XML, such as Auto Scaling, use the shorter name. */
const isDenied = (error: unknown): boolean =>
  hasCode(error, 'AccessDeniedException') || hasCode(error, 'AccessDenied');

/** A rejection handler that turns this one of AWS's exceptions into `undefined`. */
export function ignore(exception: ErrorCode): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, exception)) throw error;
    return undefined;
  };
}

/** Makes a call that is safe to repeat. Its error has the name of AWS's exception as its code. */
export function callAws<T>(
  timing: Timing,
  call: string,
  send: (options: { abortSignal: AbortSignal }) => Promise<T>,
  worthRepeating = isTransient,
): Promise<T> {
  const attempt = (): Promise<T> =>
    send({ abortSignal: timing.signal }).catch((error: unknown) => {
      throw error instanceof Error && !(error instanceof StewardError) ? explain(call, error) : error;
    });
  const spreading = (timing.policySpreadsUntil ?? 0) - timing.clock.now();
  return whileWaiting(timing.log, call, () =>
    retry(timing, spreading, () => retry(timing, PATIENCE, attempt, worthRepeating), isDenied),
  );
}
