// Tokens of Steward's whose secret is not under rotation: it is no longer declared, or holds a credential that is not rotated.

import { accountRegionOf, refersTo } from '../../clients/aws/secret-arn.ts';
import { STALE_READ_PATIENCE, type Secret } from '../../clients/aws/secrets.ts';
import { distinct, groupBy, type Group } from '../../core/group-by.ts';
import { poll } from '../../core/retry.ts';
import { declaredTokens } from '../../manifest/declared-tokens.ts';
import { planEach, type Plan } from '../../reconcile/plan.ts';
import type { Reader } from '../../run/run.ts';
import { inSecretsManager } from '../../values/references.ts';
import { parseStoredToken } from '../../values/stored-token.ts';
import type { ListedToken } from '../issuers.ts';
import { isLeftToInit, undeclaredIn } from '../ownership.ts';
import { ABANDONED_AFTER } from '../revocation-rules.ts';
import { belongsTo, revocationStep } from '../revocation.ts';
import type { TokenStep } from '../step.ts';
import { warnOfSurvivors } from '../survivors.ts';
import type { TokenInventory } from './inventory.ts';

type Part = Partial<Plan<TokenStep, never>>;

/** The tokens of one secret that the manifest no longer names. */
export interface Orphans {
  readonly name: string;
  readonly listed: readonly ListedToken[];
  readonly secret: Pick<Secret, 'arn' | 'isDeleted'> | undefined;
  readonly here: string | undefined;
  /** The accessor of the run's own credential. */
  readonly inUse: string | undefined;
}

/** While the secret is there, someone may be reading it. */
const isGone = (secret: Orphans['secret']): boolean => !secret || secret.isDeleted;

function orphanStep(token: ListedToken): TokenStep {
  const step = revocationStep(token, 'undeclared');
  return {
    ...step,
    async write(run) {
      const secret = await run.secrets.describe(token.secret.name);
      return isGone(secret) ? step.write(run) : { waiting: 'Its secret is back.' };
    },
  };
}

/** Revokes a secret's tokens if the secret is gone too (T5). */
export function decideOrphans({ name, listed, secret, inUse, ...known }: Orphans): Part {
  // In another account or region, a manifest of the same name may own secrets that look gone from here (T4).
  const here = known.here ?? (secret && accountRegionOf(secret.arn));
  if (!here) {
    const introduction = `The secret ${name} is not declared and not found, and nothing tells Steward which AWS account it is in. Unless a manifest of this name in another account or region uses its tokens, end them with`;
    return { warnings: warnOfSurvivors(introduction, listed) };
  }
  const tokens = listed.filter((token) => token.secret.accountRegion === here);
  if (!isGone(secret)) {
    const introduction = `The secret ${name} is no longer declared, so its token is not rotated. If that is a mistake, such as a misspelt key, declare it again. If not, wait until nothing uses the token, and end it with`;
    return { warnings: warnOfSurvivors(introduction, tokens) };
  }
  const introduction = `The secret ${name} is gone, and its token is in use as the credential. Give Steward another, and the next sweep runs`;
  return {
    steps: tokens.filter(({ accessor }) => accessor !== inUse).map(orphanStep),
    warnings: warnOfSurvivors(
      introduction,
      tokens.filter(({ accessor }) => accessor === inUse),
    ),
  };
}

async function readOrphans(
  reader: Reader,
  listed: Group<ListedToken>,
  inventory: TokenInventory,
): Promise<Orphans> {
  const { name } = listed[0].secret;
  // A secret that was made a moment ago can read as missing.
  const isNew = listed.some(({ createdAt }) => reader.secrets.now() - createdAt < ABANDONED_AFTER);
  const secret = await poll(reader, isNew ? STALE_READ_PATIENCE : 0, () => reader.secrets.describe(name));
  return {
    name,
    listed,
    secret,
    here: inventory.here,
    inUse: isGone(secret) ? await inventory.inUse() : undefined,
  };
}

export function planOrphans(
  reader: Reader,
  inventories: readonly TokenInventory[],
): Promise<Plan<TokenStep, never>> {
  const all = inventories.flatMap((inventory) =>
    [...inventory.bySecretName.values()].flat().filter(undeclaredIn(reader, inventory.here)),
  );
  // Two regions both list a global token.
  const orphans = distinct(all, ({ accessor }) => accessor);
  const groups = inventories.flatMap((inventory) => {
    const own = orphans.filter(({ cluster }) => cluster === inventory.cluster);
    return [...groupBy(own, ({ secret }) => secret.name)].map(([name, listed]) => ({
      name,
      listed,
      inventory,
    }));
  });
  return planEach(
    reader,
    groups,
    ({ name, inventory }) => ({ cluster: inventory.cluster.name, subject: name }),
    async ({ listed, inventory }) => decideOrphans(await readOrphans(reader, listed, inventory)),
  );
}

/** Warns of the earlier tokens of a credential that is not rotated. With none, it makes no call. */
export async function warnOfEarlierCredentials(reader: Reader, inventory: TokenInventory): Promise<Part> {
  const { name, credential } = inventory.cluster;
  if (!inSecretsManager(credential) || inventory.bySecretName.size === 0) return {};
  const { value, from } = await reader.references.resolve({ secret: credential.secret });
  if (!from || declaredTokens(reader.manifest).some(({ secret }) => refersTo(secret, from.arn))) return {};
  const own = [...inventory.bySecretName.values()].flat().filter((token) => belongsTo(from, token));
  const current = own.find(({ accessor }) => accessor === parseStoredToken(value)?.accessor_id);
  const earlier = own.filter((token) => token !== current && isLeftToInit(reader, token, current));
  if (earlier.length === 0) return {};

  const inUse = await inventory.inUse();
  const introduction = `${name} still accepts a management token that its credential's secret no longer holds. Run \`steward init ${name}\`, or end it with`;
  return {
    warnings: warnOfSurvivors(
      introduction,
      earlier.filter(({ accessor }) => accessor !== inUse),
    ),
  };
}
