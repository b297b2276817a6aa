// What a sweep would do, as the same data as every other change.

import type { DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Change } from '../reconcile/plan.ts';
import type { Run } from '../run/run.ts';
import { needsRotation, type Health } from './health.ts';
import { isDeclared, type Link } from './links.ts';
import type { Revocation } from './revocation.ts';
import { compareTerms, declaredTerms, liveTerms } from './terms.ts';

/** The field that says why a token is replaced. Every other one is a difference from the declaration. */
const STATE = 'state';

/** Whether a sweep, or a deployment that makes the secret, has work to do on a token. */
export const willChange = ({ state }: Health): boolean =>
  needsRotation(state) || state === 'missing' || state === 'undelivered';

export function changeOf(run: Run, token: DeclaredToken, health: Health, missing: readonly Link[]): Change {
  const { state, current, stored } = health;
  const { cluster } = token;
  const undeclared = missing.filter((link) => !isDeclared(run, token, link)).map(({ grant }) => grant);
  const blocked = `It names ${undeclared.join(' and ')}, which ${cluster.name} lacks and the manifest does not declare. Correct the name, or declare it.`;
  return {
    cluster: cluster.name,
    kind: 'token',
    name: token.key,
    action: current ? 'update' : 'create',
    fields: [
      ...compareTerms(current && liveTerms(token, current, stored), declaredTerms(token)),
      { field: STATE, before: state, after: 'healthy' },
    ],
    ...(undeclared.length > 0 && { blocked }),
  };
}

export const changeOfRevocation = ({
  cluster,
  token,
  secretArn,
  accessorId,
  reason,
}: Revocation): Change => ({
  cluster,
  kind: 'token',
  name: token ?? secretArn,
  action: 'delete',
  fields: [
    { field: 'accessorId', before: accessorId },
    { field: STATE, before: reason },
  ],
});

/** Whether a live token differs from its declaration, and is not just due. */
export const isDrift = ({ action, fields }: Change): boolean =>
  action === 'update' && fields.some(({ field }) => field !== STATE);
