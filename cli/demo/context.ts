import { StewardError } from '../../lib/core/errors.ts';
import { Sensitive } from '../../lib/core/sensitive.ts';
import { parseStoredToken } from '../../lib/values/stored-token.ts';
import type { AgentApi } from '../../sandbox/agents/agent-api.ts';
import type { Consul } from '../../sandbox/agents/consul.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import type { Aws } from '../../sandbox/aws/stand-in.ts';

/** The running agents, and the output, that each section of the demo uses. */
export interface DemoContext {
  readonly nomad: Nomad;
  readonly consul: Consul | undefined;
  readonly aws: Aws;
  /** How a manifest reaches each cluster: its `type`, its `address`, and a `credential` in Secrets Manager. */
  readonly clusters: { readonly nomad: object; readonly consul: object | undefined };
  /** Tells what happens next. */
  readonly say: (text: string) => void;
  /** Tells what a real call just showed. */
  readonly show: (text: string) => void;
}

/** Stops the demo unless a real call gave what the narration is about to claim. */
export function verify(context: DemoContext, holds: boolean, claim: string): void {
  if (!holds) throw new StewardError('demo', `The demo expected, and did not see: ${claim}`);
  context.show(claim);
}

/** Whether an agent accepts a token for a call. */
export const accepts = (api: AgentApi, path: string, token: string): Promise<boolean> =>
  api('GET', path, undefined, token).then(
    () => true,
    () => false,
  );

/** Whether a token that was read earlier works now. */
export type Held = () => Promise<boolean>;

/** Reads a secret as any consumer would. `path` is a call that its token's policy allows. */
export function readToken(aws: Aws, secret: string, api: AgentApi, path: string): Held {
  const { SecretString } = aws.secrets.getSecretValue({ SecretId: secret });
  const stored = parseStoredToken(new Sensitive(SecretString));
  return () => accepts(api, path, stored?.secret_id.reveal() ?? '');
}
