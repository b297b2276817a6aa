import * as z from 'zod';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { text } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import * as wire from '../wire.ts';
import { endpoints } from './endpoints.ts';
import { description, name } from './keys.ts';

const jobAcl = z
  .strictObject({
    namespace: text.default('default'),
    jobId: text.optional(),
    group: text.optional(),
    task: text.optional(),
  })
  .refine(({ jobId, group }) => jobId || !group, 'needs `jobId` beside `group`.')
  .refine(({ group, task }) => group || !task, 'needs `group` beside `task`.');

const policy = z.strictObject({
  description,
  rules: aka(reference, 'rulesHcl'),
  jobAcl: jobAcl.optional(),
});

const fields = wire.wholeStruct({
  description: wire.text(),
  rules: wire.reference(),
  jobAcl: wire.nested(
    wire.wholeStruct({
      namespace: wire.text(),
      jobId: wire.text('JobID'),
      group: wire.text(),
      task: wire.text(),
    }),
    'JobACL',
  ),
});

export const policies = defineKind(z.record(name, policy).default({}), {
  name: 'policy',
  category: 'access',
  ownerIn: 'ledger',
  namesHaveCase: true,
  mayBeLacking: false,
  collection: endpoints('/v1/acl/policy', '/v1/acl/policies', fields),
  links: [],
  heldBy: (token) => token.policies,
  warnings: (declared, policyName) =>
    policyName === 'anonymous' && !declared.description
      ? ['applies to every caller that has no token. If that is meant, say so in its `description`.']
      : [],
  imported: (spec) => ({ ...spec, rules: spec.rules ?? '' }),
});
