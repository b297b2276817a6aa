import type { SecretVersion } from '../clients/aws/secrets.ts';
import { readVariable, writeVariable } from '../clients/nomad/variables.ts';
import { SECOND } from '../core/clock.ts';
import { hasCode } from '../core/errors.ts';
import { retry } from '../core/retry.ts';
import { clusterOfVariable, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Run } from '../run/run.ts';

const PATIENCE = 10 * SECOND;

/** Puts a token into each of its variables, beside their other items. Returns whether any was out of date. */
export async function deliver(
  run: Run,
  token: DeclaredToken,
  { arn, version, value }: SecretVersion,
  dryRun = false,
): Promise<boolean> {
  const deliveries = token.spec.deliver.map(async ({ nomadVariable: at }) => {
    const nomad = await run.connect(clusterOfVariable(run.manifest, token, at) ?? token.cluster);
    const update = async (): Promise<boolean> => {
      const { items, index } = await readVariable(nomad, at);
      if (Object.hasOwn(items, at.item) && items[at.item]?.reveal() === value.reveal()) return false;
      // Asked after the read: a later rotation has either shown by now, or its write and this one will conflict.
      const secret = await run.secrets.describe(arn);
      const isSuperseded = secret?.current !== version && secret?.pending !== version;
      if (!dryRun && !isSuperseded)
        await writeVariable(nomad, at, { items: { ...items, [at.item]: value }, index });
      return true;
    };
    return retry(run, PATIENCE, update, (error) => hasCode(error, 'conflict'));
  });
  // One variable's failure must not cut the others short.
  await Promise.allSettled(deliveries);
  return (await Promise.all(deliveries)).includes(true);
}
