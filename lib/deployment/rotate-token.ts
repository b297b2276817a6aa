import type { Manifest } from '../manifest/cluster.ts';
import { declaredTokens } from '../manifest/declared-tokens.ts';
import { deliveriesOf, type Delivery } from '../manifest/deliveries.ts';
import type { FunctionDescription } from './description.ts';
import { functionName } from './names.ts';
import { syncAcl } from './sync-acl.ts';

const allDeliveries = (manifest: Manifest): Delivery[] =>
  declaredTokens(manifest).flatMap((token) => deliveriesOf(manifest, token));

/** Secrets Manager calls it. infra/tokens.ts has the schedules, and the grants on the tokens' own secrets. */
export const rotateToken: FunctionDescription = {
  name: 'rotate-token',
  constructId: 'RotateToken',
  purpose: 'Rotates a token for Secrets Manager',
  timeoutSeconds: 120,
  isNeeded: (manifest) => declaredTokens(manifest).length > 0,
  clusters: (manifest) => [
    ...declaredTokens(manifest).map(({ cluster }) => cluster),
    ...allDeliveries(manifest).flatMap(({ clusters }) => clusters),
  ],
  awsAccess: (manifest) => allDeliveries(manifest).flatMap(({ awsAccess }) => awsAccess),
  // A token needs its policies.
  runsAfter: [syncAcl],
  alarms: (steward) => [
    {
      name: 'RotationFailed',
      on: 'errors',
      advice: `A rotation failed, or its new token did not reach a place in \`deliver\`. Consumers keep a working token meanwhile. Read the reason in the log of ${functionName(steward, rotateToken.name)}, mend it, and run \`steward sweep --remote\`.`,
    },
  ],
  workDone: ['Token Rotated'],
};
