import type { Change } from '../../reconcile/plan.ts';
import type { TokenStep } from '../step.ts';

const FIELD_OF_KIND = new Map([
  ['policy', 'policies'],
  ['role', 'roles'],
]);

/** Consul matches names in any case. */
const includes = (names: unknown, name: string): boolean =>
  Array.isArray(names) && names.some((one) => String(one).toLowerCase() === name.toLowerCase());

function gains({ cluster, fields }: Change, object: Change): boolean {
  const change = fields.find(({ field }) => field === FIELD_OF_KIND.get(object.kind));
  return (
    cluster === object.cluster &&
    includes(change?.after, object.name) &&
    !includes(change?.before, object.name)
  );
}

/**
 * Blocks a rotation that would give a token a policy or role which the sync cannot make as declared. The cluster may have
 * someone else's under that name, and the token would then get their rights in place of its own (R3).
 */
export function unlessGrantIsBlocked(step: TokenStep, ofSync: readonly Change[]): TokenStep {
  const grant = ofSync.find(
    (object) => object.blocked && object.action !== 'delete' && gains(step.change, object),
  );
  if (!grant || !step.rotates) return step;
  const blocked = `It would get the ${grant.kind} ${grant.name}, which cannot be made as declared. Mend that first.`;
  return { ...step, change: { ...step.change, blocked, waiting: undefined } };
}
