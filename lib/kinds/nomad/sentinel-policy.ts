import * as z from 'zod';
import { reference } from '../../values/references.ts';
import { defineKind } from '../kind.ts';
import type { Edit } from '../widening.ts';
import * as wire from '../wire.ts';
import { endpoints, ENTERPRISE } from './endpoints.ts';
import { description, name } from './keys.ts';

/** The weakest first. */
const LEVELS = ['advisory', 'soft-mandatory', 'hard-mandatory'] as const;

const sentinelPolicy = z.strictObject({
  description,
  scope: z
    .enum(['submit-job', 'submit-host-volume', 'submit-csi-volume'])
    .describe('The requests that it checks.'),
  enforcementLevel: z
    .enum(LEVELS)
    .describe('Whether a request that fails it is warned, refused unless overridden, or refused.'),
  policy: reference.describe('The policy, in the Sentinel language. Only the server checks it.'),
});

const fields = wire.wholeStruct({
  description: wire.text(),
  scope: wire.text(),
  enforcementLevel: wire.text(),
  policy: wire.reference(),
});

const strengthOf = (level: unknown): number => LEVELS.findIndex((one) => one === level);

function weakens({ field, before, after }: Edit, isNew: boolean): string | undefined {
  if (isNew) return undefined;
  if (field === 'scope') return `${String(before)} is no longer checked by it`;
  if (field === 'policy' && after) return 'Steward cannot judge what it then lets through';
  if (field !== 'enforcementLevel' || !after || strengthOf(after) >= strengthOf(before)) return undefined;
  return after === 'advisory'
    ? 'what fails it is no longer refused'
    : 'whoever has sentinel-override may submit what fails it';
}

export const sentinelPolicies = defineKind(
  z
    .record(name, sentinelPolicy)
    .default({})
    .describe(
      'Nomad Enterprise only. Sentinel policies, each by a name of up to 128 letters, digits and `-`.',
    ),
  {
    name: 'sentinel policy',
    category: 'data',
    ownerIn: 'ledger',
    namesHaveCase: true,
    mayBeLacking: ENTERPRISE,
    collection: endpoints('/v1/sentinel/policy', '/v1/sentinel/policies', fields),
    links: [],
    isGuard: true,
    widens: weakens,
  },
);
