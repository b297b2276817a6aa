import { SECOND } from '../clock.ts';
import { hasCode } from '../errors.ts';
import { clusterOfVariable, type DeclaredToken } from '../manifest/declared-tokens.ts';
import { readVariable, writeVariable } from '../nomad/variables.ts';
import { retry } from '../retry.ts';
import type { Run } from '../run/run.ts';
import type { Sensitive } from '../sensitive.ts';

const PATIENCE = 10 * SECOND;

/** Puts a token into each of its variables, beside their other items. Returns whether any was out of date. */
export async function deliver(
  run: Run,
  token: DeclaredToken,
  secret: Sensitive,
  dryRun = false,
): Promise<boolean> {
  const deliveries = token.spec.deliver.map(async ({ nomadVariable: at }) => {
    const nomad = await run.connect(clusterOfVariable(run.manifest, token, at) ?? token.cluster);
    const update = async (): Promise<boolean> => {
      const { items, index } = await readVariable(nomad, at);
      if (Object.hasOwn(items, at.item) && items[at.item]?.reveal() === secret.reveal()) return false;
      if (!dryRun) await writeVariable(nomad, at, { items: { ...items, [at.item]: secret }, index });
      return true;
    };
    return retry(run, PATIENCE, update, (error) => hasCode(error, 'conflict'));
  });
  // One variable's failure must not cut the others short.
  await Promise.allSettled(deliveries);
  return (await Promise.all(deliveries)).includes(true);
}
