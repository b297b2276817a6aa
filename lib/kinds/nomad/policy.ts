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
    namespace: text.default('default').describe('The namespace of the workloads.'),
    jobId: text.optional().describe('Only this job.'),
    group: text.optional().describe('Only this group. Needs `jobId`.'),
    task: text.optional().describe('Only this task. Needs `group`.'),
  })
  .refine(({ jobId, group }) => jobId || !group, 'needs `jobId` beside `group`.')
  .refine(({ group, task }) => group || !task, 'needs `group` beside `task`.');

const policy = z.strictObject({
  description,
  rules: aka(reference, 'rulesHcl').describe('The rules, in HCL or JSON.'),
  jobAcl: jobAcl.optional().describe('Gives the policy to the identities of these workloads.'),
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

export const policies = defineKind(
  z
    .record(name, policy)
    .default({})
    .describe(
      'ACL policies, each by a name of up to 128 letters, digits and `-`. One named `anonymous` applies to every caller that has no token.',
    ),
  {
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
  },
);
