import * as z from 'zod';
import { aka } from '../../values/hints.ts';
import { matching, text, texts } from '../../values/text.ts';

const identityName = matching(
  /^[a-z0-9]([a-z0-9_-]*[a-z0-9])?$/,
  'lower-case letters and digits, with - or _ inside',
);

const serviceIdentity = z.strictObject({ serviceName: identityName, datacenters: texts });
const nodeIdentity = z.strictObject({ nodeName: identityName, datacenter: text });
const templatedPolicy = z.strictObject({
  templateName: text,
  templateVariables: z.strictObject({ name: text }).optional(),
  datacenters: texts,
});

/** What Consul lets both tokens and roles carry. */
export const consulGrants = {
  policies: aka(texts, 'policy'),
  serviceIdentities: aka(z.array(serviceIdentity).default([]), 'serviceIdentity'),
  nodeIdentities: aka(z.array(nodeIdentity).default([]), 'nodeIdentity'),
  templatedPolicies: aka(z.array(templatedPolicy).default([]), 'templatedPolicy'),
};
