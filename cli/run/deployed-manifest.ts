// O4: a checkout that is not the deployed one must not fight the deployment.

import { SECOND } from '../../lib/core/clock.ts';
import { hasCode, messageOf } from '../../lib/core/errors.ts';
import { isTransient } from '../../lib/core/retry.ts';
import { withTimeLimit } from '../../lib/core/time-limit.ts';
import { provisionVolumes, sweepTokens, syncAcl } from '../../lib/deployment/functions.ts';
import { functionName } from '../../lib/deployment/names.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import type { Run } from '../../lib/run/run.ts';
import { isDeployedIn } from './remote.ts';

/** How long a command waits for an answer that can only become a warning. */
const PATIENCE = 10 * SECOND;
const TRIES_TO_REACH = 2;

/** A host may have no route to Lambda at all. A function that is only throttled or slow has an answer worth waiting for. */
function whileInReach(): (error: unknown) => boolean {
  let misses = 0;
  return (error) => (hasCode(error, 'unreachable') ? ++misses < TRIES_TO_REACH : isTransient(error));
}

interface Comparison {
  /** The function that holds another version of the manifest. */
  readonly differsIn?: string;
  readonly warnings: string[];
}

/** Each function names its manifest in the reply to a dry run. The first that answers speaks for all. */
export async function compareWithDeployed(
  run: Run,
  loaded: LoadedManifest,
  { isPatient = false } = {},
): Promise<Comparison> {
  const signal = isPatient ? run.signal : withTimeLimit(run.signal, PATIENCE);
  const { invokeFunction } = await import('../../lib/clients/aws/lambda.ts');
  const timing = { clock: run.clock, log: run.log, signal };
  const errors: unknown[] = [];
  for (const description of [sweepTokens, syncAcl, provisionVolumes]) {
    const name = functionName(run.manifest.name, description.name);
    try {
      const reply = await invokeFunction(
        timing,
        name,
        { dryRun: true, throwOnFailure: false },
        whileInReach(),
      );
      if (isDeployedIn(reply, loaded)) return { warnings: [] };
      const warning = `The manifest deployed in ${name} differs from the local one, and its functions will undo whatever differs. Update this checkout, or deploy it.`;
      return { differsIn: name, warnings: [warning] };
    } catch (error) {
      if (hasCode(error, 'ResourceNotFoundException')) continue;
      errors.push(error);
      // A caller may be allowed only some of the functions.
      if (!hasCode(error, 'AccessDeniedException')) break;
    }
  }
  const explain = (error: unknown): string =>
    `Steward cannot tell whether another version of this manifest is deployed. ${messageOf(error)}`;
  return { warnings: errors.slice(0, 1).map(explain) };
}
