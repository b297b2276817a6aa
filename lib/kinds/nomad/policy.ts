import * as z from 'zod';
import { aka } from '../../values/hints.ts';
import { reference } from '../../values/references.ts';
import { text } from '../../values/text.ts';
import { defineKind } from '../kind.ts';
import { mayGrantMore } from '../policy-widening.ts';
import { unknownField } from '../unknown-settings.ts';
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

const fields = wire.struct(
  {
    description: wire.text('Description'),
    rules: wire.reference('Rules'),
    jobAcl: wire.nested(
      'JobACL',
      wire.struct(
        {
          namespace: wire.text('Namespace'),
          jobId: wire.text('JobID'),
          group: wire.text('Group'),
          task: wire.text('Task'),
        },
        unknownField,
      ),
    ),
  },
  unknownField,
);

export const policies = defineKind(z.record(name, policy).default({}), {
  name: 'policy',
  fields,
  collection: (context) => endpoints(context, '/v1/acl/policy', '/v1/acl/policies', fields),
  // A new policy gives nothing until something names it, unless it names a job or is the one for callers with no token.
  widens: ({ field, before, after }, isNew, one) =>
    field === 'rules'
      ? (!isNew || one === 'anonymous') && mayGrantMore(before, after)
      : field.startsWith('jobAcl.'),
  links: [],
  isBuiltIn: () => false,
  pruning: { heldBy: (token) => token.policies },
  warnings: (declared, one) =>
    one === 'anonymous' && !declared.description
      ? ['applies to every caller that has no token. If that is meant, say so in its `description`.']
      : [],
  imported: (spec) => ({ ...spec, rules: spec.rules ?? '' }),
});
