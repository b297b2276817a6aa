import { StewardError } from '../../lib/core/errors.ts';
import type { Consul } from '../../sandbox/agents/consul.ts';
import type { Nomad } from '../../sandbox/agents/nomad.ts';
import type { Aws } from '../../sandbox/aws/stand-in.ts';

/** What each act of the demo plays on. */
export interface Stage {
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
export function witness(stage: Stage, holds: boolean, claim: string): void {
  if (!holds) throw new StewardError('demo', `The demo expected, and did not see: ${claim}`);
  stage.show(claim);
}
