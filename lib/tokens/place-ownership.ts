// What a delivery may replace: nothing that is someone else's (R3).

import { accountRegionOf } from '../clients/aws/secret-arn.ts';
import { StewardError } from '../core/errors.ts';
import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import { placeOf, type Delivery } from '../manifest/deliveries.ts';
import type { Reader } from '../run/run.ts';
import { holds, type Contents } from '../targets/target.ts';
import { tokenIn } from '../values/stored-token.ts';
import { isTokenShaped, NIL_TOKEN } from '../values/token-shape.ts';
import { historyOf } from './current.ts';
import { logInAs } from './issuers.ts';
import { readMarker } from './marker.ts';
import { isMintedHere } from './ownership.ts';

interface Displacement {
  readonly token: DeclaredToken;
  /** Of the token's own secret, once that exists. */
  readonly arn: string | undefined;
  readonly delivery: Delivery;
  readonly contents: Contents;
}

async function wasOursOnce(reader: Reader, { arn, contents }: Displacement): Promise<boolean> {
  if (!arn) return false;
  for await (const value of historyOf(reader, arn)) {
    const token = tokenIn(value);
    if (token && holds(contents, token)) return true;
  }
  return false;
}

/** Why what a place holds may not be replaced, if it may not. A hand-made token of the cluster may, and goes on working. */
export async function findPlaceRefusal(
  reader: Reader,
  displacement: Displacement,
): Promise<StewardError | undefined> {
  const { token, arn, delivery, contents } = displacement;
  const text = contents.value?.reveal().trim();
  if (!text || text === NIL_TOKEN) return undefined;

  const refusal = (code: 'unusable-secret' | 'foreign-secret', what: string, advice: string): StewardError =>
    new StewardError(code, `Steward leaves ${placeOf(delivery)} as it is, since it holds ${what}`, {
      remedy: `${advice} If nothing needs that value, put ${NIL_TOKEN} there, or run \`steward rotate ${token.id} --overwrite\`.`,
    });
  if (!isTokenShaped(text))
    return refusal(
      'unusable-secret',
      'something other than a bare token',
      'Name another place, or a `field` of its JSON.',
    );

  const live = await logInAs(reader, token.cluster, contents.value);
  if (!live) {
    if (await wasOursOnce(reader, displacement)) return undefined;
    return refusal(
      'foreign-secret',
      `a UUID that is no token of ${token.cluster.name}`,
      "It may be another cluster's.",
    );
  }
  const held = readMarker(live);
  if (!held || held.secret.arn === arn || held.graceEnds !== undefined) return undefined;
  if (isMintedHere(reader, arn && accountRegionOf(arn), held)) return undefined;
  const what = `the live token of ${held.secret.name}, from the manifest ${held.manifest}`;
  return refusal('foreign-secret', what, 'Give each manifest a place of its own.');
}
