import * as z from 'zod';
import { digest } from '../../lib/core/digest.ts';
import { hasCode, StewardError } from '../../lib/core/errors.ts';
import type { FunctionDescription } from '../../lib/deployment/description.ts';
import { functionName } from '../../lib/deployment/names.ts';
import type { LoadedManifest } from '../../lib/manifest/loader/load.ts';
import type { Run } from '../../lib/run/run.ts';
import { waitForFunction } from './signals.ts';

const deployed = z.object({ manifestDigest: z.string() });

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

/** A rejection handler for a function that the deployment may not have, which only its manifest could tell. */
export function unlessAbsent(run: Run): (error: unknown) => undefined {
  return (error) => {
    if (hasManifest(run) || !hasCode(error, 'not-deployed')) throw error;
    return undefined;
  };
}

/** Has a deployed function do the work, and returns the summary that a local run would. */
export async function runRemotely<Summary extends { warnings: string[] }>(
  run: Run,
  loaded: LoadedManifest,
  description: FunctionDescription,
  request: object,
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
  const summary = schema.parse(reply);
  if (!hasManifest(run) || isDeployedIn(reply, loaded)) return summary;
  const warning = `The manifest deployed in ${name} differs from the local one, and this result is for the deployed one. \`steward diff\` shows what a deployment would change, and \`cdk deploy\` makes it.`;
  return { ...summary, deployedDiffers: true, warnings: [...summary.warnings, warning] };
}
