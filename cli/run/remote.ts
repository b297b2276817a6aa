import * as z from 'zod';
import { digest } from '../../lib/core/digest.ts';
import { hasCode, StewardError } from '../../lib/core/errors.ts';
import type { FunctionDescription } from '../../lib/deployment/description.ts';
import { functionName } from '../../lib/deployment/names.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import type { Run } from '../../lib/run/run.ts';
import { parseRange } from '../../lib/values/versions.ts';
import { waitForFunction } from './signals.ts';

const OLDEST_DEPLOYMENT = '0.2.0';

const deployed = z.object({ manifestDigest: z.string(), version: z.string().default('0.1.0') });

/** Whether the function that gave this reply holds the local manifest. */
export const isDeployedIn = (reply: unknown, { document }: LoadedManifest): boolean =>
  deployed.parse(reply).manifestDigest === digest(document);

/** False with `--name`, where only the deployed functions know what is declared. */
export const hasManifest = ({ manifest }: Run): boolean => manifest.clusters.length > 0;

export const notDeployed = (run: Run, { name }: FunctionDescription): StewardError =>
  new StewardError('not-deployed', `There is no function ${functionName(run.manifest.name, name)}`, {
    remedy: hasManifest(run)
      ? 'Check the AWS account and region, deploy the manifest, or drop --remote.'
      : 'Check --name, and the AWS account and region. A deployment has only the functions that its manifest needs.',
  });

/** An older function's dry run checks less than this CLI shows, so it could pass for healthy. */
function requireRecent(name: string, reply: unknown): void {
  const { version } = deployed.parse(reply);
  if (parseRange('semver', `>= ${OLDEST_DEPLOYMENT}`)?.(version)) return;
  throw new StewardError(
    'unsupported',
    `${name} runs Steward ${version}, and this needs ${OLDEST_DEPLOYMENT} or later`,
    {
      remedy: 'Deploy again, or drop --remote.',
    },
  );
}

/** Has a deployed function do the work, and returns the summary that a local run would. */
export async function runRemotely<Summary extends { warnings: string[] }>(
  run: Run,
  loaded: LoadedManifest,
  description: FunctionDescription,
  request: { readonly dryRun?: boolean; readonly [key: string]: unknown },
  schema: z.ZodType<Summary>,
): Promise<Summary & { deployedDiffers?: true }> {
  const { invokeFunction } = await import('../../lib/clients/aws/lambda.ts');
  const name = functionName(run.manifest.name, description.name);
  const reply = await waitForFunction(
    name,
    invokeFunction(run, name, { ...request, throwOnFailure: false }),
  ).catch((error: unknown) => {
    throw hasCode(error, 'ResourceNotFoundException') ? notDeployed(run, description) : error;
  });
  // Work that has been done, as after a leak, is reported whichever version did it.
  if (request.dryRun || !schema.safeParse(reply).success) requireRecent(name, reply);
  const summary = schema.parse(reply);
  if (!hasManifest(run) || isDeployedIn(reply, loaded)) return summary;
  const warning = `The manifest deployed in ${name} differs from the local one, and this result is for the deployed one. \`steward diff\` shows what a deployment would change, and \`cdk deploy\` makes it.`;
  return { ...summary, deployedDiffers: true, warnings: [...summary.warnings, warning] };
}
