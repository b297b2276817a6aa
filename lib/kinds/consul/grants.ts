import * as z from 'zod';
import { aka } from '../../values/hints.ts';
import { matching, text, texts } from '../../values/text.ts';

const identityName = matching(
  /^[a-z0-9]([a-z0-9_-]*[a-z0-9])?$/,
  'lower-case letters and digits, with - or _ inside',
);

const serviceIdentity = z.strictObject({
  serviceName: identityName.describe(
    'The service, in lower-case letters and digits, with `-` or `_` inside.',
  ),
  datacenters: texts.describe('The only datacenters where it holds. With none, all.'),
});
const nodeIdentity = z.strictObject({
  nodeName: identityName.describe('The node, in lower-case letters and digits, with `-` or `_` inside.'),
  datacenter: text.describe("The node's datacenter."),
});
const templatedPolicy = z.strictObject({
  templateName: text.describe('The template, such as `builtin/service`.'),
  templateVariables: z
    .strictObject({ name: text.describe('The name of the service, node or other subject.') })
    .optional()
    .describe('What the template is filled in with.'),
  datacenters: texts.describe('The only datacenters where it holds. With none, all.'),
});

/** What Consul lets both tokens and roles carry. */
export const consulGrants = {
  policies: aka(texts, 'policy').describe('The names of its policies. Each must exist or be declared.'),
  serviceIdentities: aka(z.array(serviceIdentity).default([]), 'serviceIdentity').describe(
    'Services that it may register and act as.',
  ),
  nodeIdentities: aka(z.array(nodeIdentity).default([]), 'nodeIdentity').describe(
    'Nodes that it may register and act as. Needs Consul 1.8.1.',
  ),
  templatedPolicies: aka(z.array(templatedPolicy).default([]), 'templatedPolicy').describe(
    'Policies that Consul makes from its templates. Needs Consul 1.17.',
  ),
};
