import * as z from 'zod';
import { outgoingEvents } from '../../events/outgoing.ts';
import type { Failure } from '../core/failure.ts';
import { subjectOfToken, type DeclaredToken } from '../manifest/declared-tokens.ts';
import type { Change, Step } from '../reconcile/plan.ts';
import { reportOf, reportSchema, subjectOf, type Result } from '../reconcile/result.ts';

const revocationSchema = outgoingEvents['Token Revoked'];
export type Revocation = z.output<typeof revocationSchema>;

/** A rotation, a delivery or a revocation. */
export interface TokenStep extends Step {
  readonly rotates?: { readonly token: DeclaredToken; readonly secretArn?: string | undefined };
  readonly revokes?: Revocation;
  /** Warnings of the tokens that live on if the step is not made, so that none does in silence (O7). */
  readonly unlessMade?: readonly string[];
}

/** The field that says why a step is needed. Any other field of an update is a difference from the declaration. */
export const STATE = 'state';

/** The kind of a change that ends a token which `steward login` issued. */
export const ISSUED_TOKEN = 'issued token';

/** Whether a live token differs from its declaration, and is not just due. */
export const isDrift = ({ action, fields }: Change): boolean =>
  action === 'update' && fields.some(({ field }) => field !== STATE);

/** Whether it ends a token that the manifest no longer allows, and not one that a rotation has replaced. */
export const isRemoval = ({ kind, fields }: Change): boolean =>
  kind === ISSUED_TOKEN || fields.some(({ field, before }) => field === STATE && before === 'undeclared');

export const stepOf = (token: DeclaredToken, change: Partial<Change>, write: Step['write']): TokenStep => ({
  change: {
    cluster: token.cluster.name,
    kind: 'token',
    name: token.key,
    action: 'update',
    fields: [],
    ...change,
  },
  subject: subjectOfToken(token),
  needs: [],
  write,
});

export const workSchema = z.object({
  rotated: z.array(z.string()),
  revoked: z.array(revocationSchema),
  ...reportSchema.omit({ changes: true }).shape,
});

/** A result as `rotate` and `sweep` give it: what was done or, of a plan that is only shown, what would be. */
export type Work = z.output<typeof workSchema>;

export function workOf(result: Result<TokenStep, unknown>): Work {
  const { warnings, failures } = reportOf(result);
  const made = result.steps.filter(({ outcome }) => outcome === 'applied' || outcome === 'planned');
  // A revocation that is planned names its token already. A rotation that is planned names none.
  const unsettled = result.steps.filter(
    ({ outcome, revokes }) => outcome !== 'applied' && !(outcome === 'planned' && revokes),
  );
  const interruptions = result.steps
    .filter(({ outcome }) => outcome === 'cancelled')
    .map(({ change, subject = subjectOf(change) }): Failure => {
      return { ...subject, code: 'interrupted', message: 'The command was interrupted. Run it again.' };
    });
  return {
    rotated: made.flatMap(({ rotates }) => rotates?.token.id ?? []),
    revoked: made.flatMap(({ revokes }) => revokes ?? []),
    warnings: [...warnings, ...unsettled.flatMap(({ unlessMade = [] }) => unlessMade)],
    failures: [...failures, ...interruptions],
  };
}
