import pMap from 'p-map';
import { MAX_CONNECTIONS } from '../../clients/http/connection.ts';
import type { TokenEntry } from '../../clients/token-directory.ts';
import { codeOf, messageOf, StewardError } from '../../core/errors.ts';
import { inCluster, type Failure } from '../../core/failure.ts';
import type { Sensitive } from '../../core/sensitive.ts';
import { shortId } from '../../core/wording.ts';
import type { Cluster } from '../../manifest/cluster.ts';
import { declaredTokens } from '../../manifest/declared-tokens.ts';
import { deliveriesOf, placeOf } from '../../manifest/deliveries.ts';
import { attemptEach } from '../../run/each.ts';
import type { Run } from '../../run/run.ts';
import { holds } from '../../targets/target.ts';
import type { Reference } from '../../values/references.ts';
import { readDelivery } from '../delivery.ts';
import { classOf, directoryOf, inUseChecker, type TokenClass } from '../directory.ts';
import { revoke } from '../issuers.ts';
import { readMarker } from '../marker.ts';
import { secretOf } from '../secret.ts';

export type RetireAction = 'retire' | 'undo' | 'delete';

export interface RetireRequest {
  readonly cluster: Cluster;
  readonly accessors: readonly string[];
  readonly action: RetireAction;
  /** The tokens in the operator's own environment. */
  readonly exported: readonly Reference[];
}

export interface RetireSummary {
  readonly action: RetireAction;
  /** The tokens that are now in the state that was asked for. `wasRetired` is their state before. */
  readonly tokens: { cluster: string; accessorId: string; name: string; wasRetired: boolean }[];
  readonly warnings: string[];
  readonly failures: Failure[];
}

const NOT_HAND_MADE: Partial<Record<TokenClass, string>> = {
  ours: "is Steward's own. Rotate it, or remove it from the manifest.",
  'other-manifest': 'belongs to another manifest. Remove it there.',
  issued: 'was issued by `steward login`, and expires by itself.',
  'built-in': "is built in. Declare its rights as the cluster's `anonymousToken`.",
  login: 'came from a login. `steward logins` lists it, and ends it with --revoke.',
};

/** A management token that expires only delays the lockout, and a local one is of no use in another region. */
const canStandInFor = (other: TokenEntry, token: TokenEntry): boolean =>
  other.isManagement && other.expiresAt === undefined && (other.isGlobal || !token.isGlobal);

/** Finds a place that the cluster's tokens are delivered to, and whose consumers still get an old token. */
async function placeFinder(run: Run, cluster: Cluster): Promise<(secret: Sensitive) => string | undefined> {
  const tokens = declaredTokens(run.manifest).filter(
    (token) => token.cluster.name === cluster.name && token.spec.deliver.length > 0,
  );
  const places = await pMap(
    tokens,
    async (token) => {
      const reading = deliveriesOf(run.manifest, token).map(async (delivery) => {
        const contents = await readDelivery(run, delivery);
        // From another AWS account or region a secret looks empty, and the token's own is missing too.
        if (!contents.value && delivery.awsAccess.length > 0) await secretOf(run, token);
        return { place: placeOf(delivery), contents };
      });
      return Promise.all(reading);
    },
    { concurrency: MAX_CONNECTIONS },
  ).catch((error: unknown) => {
    const message = `Steward cannot tell whether a declared place still holds an old token, so nothing was changed. ${messageOf(error)}`;
    throw new StewardError(codeOf(error), message);
  });
  return (secret) => places.flat().find(({ contents }) => holds(contents, secret))?.place;
}

/** The tokens that a request names. Refuses them all unless each may be touched (M3). */
export async function checkRetirement(run: Run, request: RetireRequest): Promise<TokenEntry[]> {
  const { cluster, action, exported } = request;
  const accessors = new Set(request.accessors.map((accessor) => accessor.toLowerCase()));
  const isNamed = ({ accessor }: TokenEntry): boolean => accessors.has(accessor.toLowerCase());
  const directory = await directoryOf(run, cluster);
  const listed = await directory.list((token) => (isNamed(token) || token.isManagement ? token : undefined));
  const named = new Map(listed.filter(isNamed).map((token) => [token.accessor.toLowerCase(), token]));
  const others = listed.filter((token) => !isNamed(token));
  const isInUse = await inUseChecker(run, exported);
  const placeHolding = action === 'undo' ? undefined : await placeFinder(run, cluster);

  async function refusalOf(token: TokenEntry): Promise<string | undefined> {
    const notHandMade = NOT_HAND_MADE[classOf(run, token)];
    if (notHandMade || action === 'undo') return notHandMade;
    if (action === 'delete' && token.retiredAt === undefined)
      return 'is not retired. Retire it first, and delete it once nobody has missed it.';
    const secret = await directory.secretOf(token);
    if (isInUse(secret))
      return 'is in use, as a credential of the manifest or in your environment. Use another token there.';
    const place = placeHolding?.(secret);
    if (place)
      return `is still in ${place}, whose readers would be refused. Deliver its successor first: \`steward status\` says how.`;
    if (readMarker({ ...token, wasEdited: true }))
      return "has Steward's marker in its name, and would pass for Steward's once updated. Take the marker out first.";
    if (token.isLegacy)
      return 'has legacy rules, which could not be given back. Upgrade it with `consul acl token update`.';
    if ((token.isManagement || token.wasManagement) && !others.some((other) => canStandInFor(other, token)))
      return 'is the last management token that never expires. Run `steward init` first, which mints one.';
    return undefined;
  }

  const refusals = await Promise.all(
    [...accessors].map(async (accessor) => {
      const token = named.get(accessor);
      // Shortened, in case it is a secret that was given by mistake.
      if (!token)
        return `No token has the accessor ${shortId(accessor)}... \`steward audit\` lists them in full.`;
      const refusal = await refusalOf(token);
      return refusal && `${token.accessor} ${refusal}`;
    }),
  );
  const lines = refusals.filter(Boolean).map((refusal) => `${cluster.name}: ${refusal}`);
  if (lines.length > 0) throw new StewardError('forbidden', [...lines, 'Nothing was changed.'].join('\n'));
  return [...named.values()];
}

/** Checks again, since the tokens may have changed while a person was asked, and then acts. */
export async function retire(run: Run, request: RetireRequest): Promise<RetireSummary> {
  const { cluster, action } = request;
  const directory = await directoryOf(run, cluster);
  const warnings: string[] = [];
  const { results, failures } = await attemptEach(
    run,
    await checkRetirement(run, request),
    ({ accessor }) => inCluster(cluster, `token ${accessor}`),
    async (token) => {
      if (action === 'retire') await directory.retire(token, run.clock.now());
      if (action === 'delete') await revoke(run, cluster, token);
      for (const lost of action === 'undo' ? await directory.restore(token) : [])
        warnings.push(`${cluster.name}: ${token.accessor} had the ${lost}, which no longer exists.`);
      const wasRetired = token.retiredAt !== undefined;
      return { cluster: cluster.name, accessorId: token.accessor, name: token.name, wasRetired };
    },
  );
  return { action, tokens: results, warnings, failures };
}
