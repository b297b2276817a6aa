// O4: a checkout that is not the deployed one must not fight the deployment.

import pMap from 'p-map';
import * as z from 'zod';
import { MAX_CONNECTIONS } from '../../lib/clients/http/connection.ts';
import { SECOND } from '../../lib/core/clock.ts';
import { hasCode, messageOf, StewardError } from '../../lib/core/errors.ts';
import { isTransient } from '../../lib/core/retry.ts';
import { withTimeLimit } from '../../lib/core/time-limit.ts';
import { provisionVolumes, sweepTokens, syncAcl } from '../../lib/deployment/functions.ts';
import { functionName } from '../../lib/deployment/names.ts';
import type { Cluster, Manifest } from '../../lib/manifest/cluster.ts';
import { declaredTokens } from '../../lib/manifest/declared-tokens.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import type { Run } from '../../lib/run/run.ts';
import { secretNameIn } from '../../lib/tokens/credential/health.ts';
import { isDeployed } from '../../lib/tokens/ownership.ts';
import { inAws } from '../../lib/values/references.ts';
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
  /** It differs from the deployed manifest, or there is a deployment that could not be asked. */
  readonly isStale: boolean;
  readonly warnings: string[];
  /** Whether a deployment may keep this cluster, under its key or with its credential. */
  mayCover(cluster: Cluster): boolean;
}

/** Only the sweep's reply names the deployed clusters. */
const namesClusters = z.object({
  credentials: z.array(z.object({ cluster: z.string(), secret: z.string().optional() })),
});

export const usesAws = (manifest: Manifest): boolean =>
  declaredTokens(manifest).length > 0 || manifest.clusters.some(({ credential }) => inAws(credential));

async function hasDeployedSecret({ manifest, secrets }: Run): Promise<boolean> {
  const described = await pMap(
    declaredTokens(manifest),
    ({ secret }) => secrets.describe(secret).catch(() => undefined),
    {
      concurrency: MAX_CONNECTIONS,
    },
  );
  return described.some((secret) => secret?.hasRotationFunction && isDeployed(secret));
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
      const deployed = namesClusters.safeParse(reply).data?.credentials;
      const mayCover = ({ name: key, credential }: Cluster): boolean =>
        deployed?.some(({ cluster, secret }) => cluster === key || secret === secretNameIn(credential)) ??
        true;
      if (isDeployedIn(reply, loaded)) return { isStale: false, warnings: [], mayCover };
      const warning = `The manifest deployed in ${name} differs from the local one, and its functions will undo whatever differs. Update this checkout, or deploy it.`;
      return { isStale: true, warnings: [warning], mayCover };
    } catch (error) {
      if (hasCode(error, 'ResourceNotFoundException')) continue;
      errors.push(error);
      // A caller may be allowed only some of the functions.
      if (!hasCode(error, 'AccessDeniedException')) break;
    }
  }
  const explain = (error: unknown): string =>
    `Steward cannot tell whether another version of this manifest is deployed. ${messageOf(error)}`;
  const isStale = errors.length > 0 && (await hasDeployedSecret(run));
  return { isStale, warnings: errors.slice(0, 1).map(explain), mayCover: () => isStale };
}

export function requireFresh({ isStale, warnings }: Comparison, command: string): void {
  if (!isStale) return;
  throw new StewardError('stale-manifest', `${warnings.join(' ')} Nothing was changed`, {
    remedy: `\`steward ${command} --remote\` goes by the deployed manifest, and --force by the local one.`,
  });
}
